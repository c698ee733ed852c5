"""The routines of the array targets, written once.

They are plain array code: shapes are fixed, a class is a mask, and no `if` looks at data. Beside
operators and the methods that all arrays have, they use only what `numpy/primitives.py` defines.
A target supplies those primitives, and overrides a routine only where it has a better way.
"""
