"""Proposing a graph from a table."""
