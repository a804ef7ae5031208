"""Learners, each a sequence of stages, and the stacking of their held-out predictions."""
