"""Label trees: a row is scored only along its way from the root to a class."""
