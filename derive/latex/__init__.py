"""LaTeX: formulas, equations, and the files that hold them."""
