"""The special functions, written once for all targets.

A kernel is arithmetic on single entries. Beside operators it uses only what `numpy/kernels.py`
defines, which each target supplies in its own way. A plain `if` or `for` never depends on data.
"""
