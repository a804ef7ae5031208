"""Checks of a forecast of one series."""
