"""What several checks use. None of it is a check."""
