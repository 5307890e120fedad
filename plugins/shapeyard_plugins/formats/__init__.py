"""Data set formats, a module each."""
