"""The heads of models that users already have."""
