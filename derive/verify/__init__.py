"""Gathers the evidence for each equation."""
