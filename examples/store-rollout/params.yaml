# Does a new layout raise a store's weekly sales by enough to pay for itself?
# 200 simulated stores over 40 weeks, refitted in three waves. The true effect is 575.
seed: 975

data:
  source: example:store-rollout

question:
  treatment: new_layout    # 1 in the weeks when the store has it
  outcome: sales
  threshold: 400           # the refit pays if it adds more than this a week

outcomes:
  sales: {better: higher}

# Stores adopt on different dates, so `staggered_did` gives the answer.
design: {kind: panel, unit: store, time: week}

report:
  rows: stores
  units: {sales: euros}
  threshold: the refit's cost
  labels: {new_layout: the new layout, sales: sales}
