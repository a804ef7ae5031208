"""How figures look, and those that several chapters draw."""
