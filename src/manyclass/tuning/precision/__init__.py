"""Certify a precision: on known rows by their copies' labels, and on new ones by their scores."""
