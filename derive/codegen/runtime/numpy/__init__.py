"""The runtime of the NumPy target."""
