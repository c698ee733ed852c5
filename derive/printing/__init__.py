"""What the LaTeX and the code printers share: notation, the order of terms, templates."""
