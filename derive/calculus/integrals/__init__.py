"""Ways to find an integral with no hint. What they find is proved before it is used."""
