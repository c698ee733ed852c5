"""Judges a document against a derivation."""
