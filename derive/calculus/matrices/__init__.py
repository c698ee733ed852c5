"""Formulas with indices, seen as matrices."""
