"""Judges floating-point code against the oracle: where it is tried, and how far off it may be."""
