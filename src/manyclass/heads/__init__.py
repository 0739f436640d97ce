"""Labels and promises around an index: all that a server runs."""
