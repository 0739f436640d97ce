"""A transformers model's `generate`, with a search in place of its head."""
