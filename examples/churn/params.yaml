# Does an onboarding call keep subscribers?
# 6,000 simulated customers signed up over 30 months, and most have not cancelled yet.
# The call truly lowers the risk of cancelling within a year by 11.8 percentage points.
seed: 975

data:
  source: example:churn

question:
  treatment: onboarding_call
  outcome: churn

outcomes:
  churn:
    time: months        # until the customer cancelled, or until the table was drawn
    event: cancelled
    horizon: 12
    measure: risk       # or rmst, for the months of subscription that are gained
    better: lower

confounders: [seats, plan, trial_logins, referred]

heterogeneity:
  by: [plan]

report:
  rows: customers
  labels: {onboarding_call: the onboarding call, churn: cancelling}
  units: {churn: months}
