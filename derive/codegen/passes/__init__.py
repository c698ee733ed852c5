"""From exact formulas to one numerically sound program, which every target prints."""
