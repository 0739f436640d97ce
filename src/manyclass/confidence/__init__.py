"""Which answers to trust: the promise on precision, and how it is certified."""
