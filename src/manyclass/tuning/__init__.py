"""Choose the cheapest screen that keeps a promise, certify it and report on it."""
