"""Prints programs as standalone Python modules."""
