"""How much of the effect passes through the mediator."""
