"""Rigorous values and bounds, in Arb's ball arithmetic.

`functions` is the one table of what Arb knows of each function. The rest reads it: `values` for a
number or a Taylor series, `spans` and `intervals` for a range, and `formula`, `germs` and `pieces`
for an integral.
"""
