"""`derive build`, `derive check` and `derive show`."""
