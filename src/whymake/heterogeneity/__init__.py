"""Effects by subgroup and by row, how well they hold up, and whom to treat."""
