"""How strong a hidden confounder would have to be to change the decision.

One that explains the shares `d` of what is left of the treatment and `y` of what is left of the
outcome can move the estimate by `scale × √(y·d / (1 − d))`. The scale and the strengths of the
measured covariates are stored when models are fitted, and meet the threshold in `bounds`.
"""
