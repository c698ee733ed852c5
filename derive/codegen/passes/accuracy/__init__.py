"""Finds where a finished formula would lose its digits, and mends it there.

`rounding.py` estimates the error at the points of `sampling.py`. Each mechanism (`differences.py`,
`series.py`, `overflow.py`) gives forms that are equal to the formula, `proposals.py` says where to
try them, and `search.py` keeps those that help. The estimate only chooses among them: no form is
right because of it. `pointwise.py` is the way in.
"""
