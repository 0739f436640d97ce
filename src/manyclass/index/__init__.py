"""Numbers in, class numbers out: weights, screens and the questions that they answer."""
