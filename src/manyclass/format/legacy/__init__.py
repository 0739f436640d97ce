"""What exists only to read older files and pickles."""
