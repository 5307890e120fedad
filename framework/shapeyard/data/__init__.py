"""Data sets: their types, and reading, checking and converting them."""
