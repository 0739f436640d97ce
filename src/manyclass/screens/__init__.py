"""Build a screen from a head and some rows. Nothing here prices or certifies one."""
