- id: derive-audit
  name: derive audit
  description: Checks the equations in LaTeX, Markdown, notebooks and Sphinx pages.
  entry: derive audit --fail-on disagrees --quiet
  language: python
  files: (?i)\.(tex|md|markdown|qmd|rmd|rst|ipynb)$
  require_serial: true
