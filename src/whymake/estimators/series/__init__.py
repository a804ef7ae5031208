"""Forecasting one series from its own past, as if nothing had been launched."""
