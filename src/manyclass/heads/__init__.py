"""Exact and compressed heads: all that a server runs."""
