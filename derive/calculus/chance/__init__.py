"""Expectations in closed form. That each exists is left as an obligation."""
