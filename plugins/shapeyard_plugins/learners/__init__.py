"""Learners: fit rows to labels, and score rows from plain arrays."""
