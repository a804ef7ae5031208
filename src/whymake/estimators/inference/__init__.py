"""What a fit's interval must allow for: imputations, rare events, skew and a weak first stage."""
