"""Further analyses: the levels of `for_each`, the answer of each, and their one table."""
