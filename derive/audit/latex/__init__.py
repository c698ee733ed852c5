"""Judges the equations of a LaTeX or Markdown file against a derivation.

text -> tokens -> spans -> atoms -> statements -> parse trees -> expressions -> verdicts
"""
