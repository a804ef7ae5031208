"""Least squares, GLMs, splines, learners, intervals and subsampling: arrays in, arrays out."""
