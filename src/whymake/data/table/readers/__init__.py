"""One reader to a kind of file. A reader finds the cells, and `cells` gives them meaning."""
