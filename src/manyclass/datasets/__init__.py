"""Data files and image folders."""
