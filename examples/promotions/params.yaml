# What does a promotion add to a store's weekly sales, and how much of that is only bought early?
# 60 simulated stores over 52 weeks. The true effect is 600, and the next two weeks lose 450.
seed: 975

data:
  source: example:promotions

question:
  treatment: promotion     # 1 in the weeks when the store runs one
  outcome: sales
  threshold: 250           # what a week of promotion costs

outcomes:
  sales: {better: higher}

# The two weeks after a promotion are no fair comparison, so they are left out and measured apart.
design: {kind: panel, unit: store, time: week, carryover: 2}

report:
  rows: stores
  units: {sales: euros}
  threshold: the promotion's cost
  labels: {promotion: the promotion, sales: sales}
