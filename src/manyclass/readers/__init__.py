"""Read what users already have: data files and fitted models."""
