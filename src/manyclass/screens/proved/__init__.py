"""The screen whose promise is proved for any rows."""
