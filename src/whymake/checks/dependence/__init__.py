"""Dependence between rows that the study did not declare."""
