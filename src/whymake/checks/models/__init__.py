"""Whether the answer hangs on the choice of model."""
