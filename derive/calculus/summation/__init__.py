"""Closed forms of sums over whole numbers."""
