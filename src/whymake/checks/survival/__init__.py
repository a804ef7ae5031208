"""The checks of a time to an event: its follow-up, and what censoring could hide."""
