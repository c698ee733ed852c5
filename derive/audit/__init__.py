"""Checks the equations of a document.

source (files to spans) -> syntax (spans to trees) -> meaning -> verdict
"""
