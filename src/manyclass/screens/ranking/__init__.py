"""A screen that ranks the likely classes well, and spends nothing on scores that never win."""
