"""What the commands do. `init` is in `scaffold`, `diff` in `compare`, and `ui` in `tracking`."""
