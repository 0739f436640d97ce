"""What is stored of each type. Tags and field names are the format: they never change."""
