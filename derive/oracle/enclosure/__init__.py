"""Rigorous bounds in Arb's ball arithmetic: on a formula's range, and on its integral."""
