"""Exact scores of some classes, in each way that weights are stored."""
