"""Regression, as estimators and learners use it: columns, least squares and ridge."""
