# Does a loyalty tier make customers spend more? They join it once last year's spend reaches 500.
# The customers are generated, and the true effect is 30.
seed: 0
data:
  source: example:spend-threshold
question:
  treatment: member
  outcome: spend
  threshold: 10 # what the tier's perks cost for each member
outcomes:
  spend: {better: higher}
design:
  kind: discontinuity
  running: spend_last_year
  cutoff: 500
  treated_side: above
covariates: [age, region] # fixed beforehand, so they should not jump at the cutoff
report:
  rows: customers
  units: {spend: euros}
  threshold: the perks' cost
  labels: {member: the loyalty tier, spend: this year's spend}
