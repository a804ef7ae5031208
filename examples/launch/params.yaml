# Did free returns, launched for everyone on one day, bring in more orders?
# Two simulated years before the launch and 8 weeks after it. The true effect is a lift of 8%.
seed: 975

data:
  source: example:launch

question:
  treatment: free_returns    # 1 from the day of the launch
  outcome: orders
  threshold: 3%              # what the returns cost

outcomes:
  orders: {scale: relative, better: higher}

# With no untreated unit, the series' own past forecasts what would have happened.
design: {kind: series, time: day}
covariates: [category_searches]    # a control series, which the launch cannot move

report:
  rows: days
  threshold: the returns' cost
  labels: {free_returns: the free returns policy, orders: orders}
