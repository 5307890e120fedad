"""Detectors: which windows to train on and to score, and how scores become answers."""
