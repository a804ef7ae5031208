"""Whether the arms are of the right size, alike once weighted, and carried by enough rows."""
