"""The checks, grouped by the question they ask, and the verdict.

Start at `suites/`, which lists those of each identification strategy.
"""
