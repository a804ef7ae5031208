"""Whom an estimate is about: scores, the weights they give, subgroups and rows left out."""
