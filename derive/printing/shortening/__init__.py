"""Finds a short form of a result, in the author's names. Numbers suggest it; a proof admits it."""
