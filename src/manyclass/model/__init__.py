"""A whole model: its columns, encoder, classifier, code names and promise on precision."""
