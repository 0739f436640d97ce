"""Factorise a head's scores, search with the factors, tune the search and report on it."""
