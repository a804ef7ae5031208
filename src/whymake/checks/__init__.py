"""The checks, grouped by the question they ask. `spec/checks.py` declares them."""
