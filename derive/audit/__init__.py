"""Checks hand-written LaTeX and functions against a derivation."""
