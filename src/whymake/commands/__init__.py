"""What the commands do: one module or package for each. `cli` reads their arguments."""
