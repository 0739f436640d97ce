"""Output codes and attributes: each class is a word, and each scorer predicts one bit of it."""
