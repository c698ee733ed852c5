"""Hand-written functions against a derivation's exports."""
