"""One module for each kind of study, with the functions `prepare` and `share`."""
