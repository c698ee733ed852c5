"""Turns a derivation into LaTeX and code."""
