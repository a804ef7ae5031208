"""The estimators of a time to an event, each in the module of its usual name.

They share one idea. A censoring-unbiased transformation turns each row's follow-up into one
number, whose mean is the risk or the restricted mean time. The estimators of a mean then serve.
"""
