"""The primary estimator on problems made from the study's own table, whose answer is known."""
