"""Numerical primitives. A generated module carries a copy of the ones that it uses."""
