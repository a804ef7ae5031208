"""Doubly robust effects of a continuous treatment."""
