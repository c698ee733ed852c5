"""Judges a document that stands alone."""
