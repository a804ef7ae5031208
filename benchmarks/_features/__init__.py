"""The studies that `benchmarks.features` times."""
