"""The rules behind `stabilise`. Each is exact, and gives a better form of one node, or None."""
