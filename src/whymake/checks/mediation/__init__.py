"""Whether an effect can be split by a mediator."""
