"""Calibration rows: their parts, their repeats and their exact answers."""
