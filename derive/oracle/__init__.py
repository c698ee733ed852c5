"""High-precision reference values, computed with no help from the calculus."""
