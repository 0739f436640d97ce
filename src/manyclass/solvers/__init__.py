"""Train a bank of linear scorers that share their rows."""
