# Does free delivery make customers spend more? From two raw files to a one-page brief.
# The Snakefile has a rule on each side of the study: one makes its table, and one reads its results.
# Of 1,200 simulated customers, big spenders were likelier to get free delivery from April on.
# Its true effect on the quarter's spend is 12.
seed: 0

data:
  source: build/customers.csv   # made by the rule `tidy`

question:
  treatment: free_delivery
  outcome: spend_after
  threshold: 5                  # what the deliveries cost

outcomes:
  spend_after: {better: higher}

confounders: [spend_before, months_as_customer, region]

estimators:
  naive: {}
  regression: {}
  aipw: {}

report:
  rows: customers
  units: {spend_after: euros}
  threshold: the deliveries' cost
  labels: {free_delivery: free delivery, spend_after: the quarter's spend}
