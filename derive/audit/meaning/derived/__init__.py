"""Reads a document in a derivation's symbols."""
