"""Integrals, expectations and series that have no closed form, as calls of numerical rules."""
