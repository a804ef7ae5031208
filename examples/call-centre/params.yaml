# What would churn have been with 20% less call waiting, and is that worth the extra staff?
# The rows are generated, and the true effect is 0.253 for each unit of waiting time.
# And why did churn rise from Q1 to Q4? In truth, demand added 7.95 and slower answering 3.06.
seed: 0
data:
  source: example:call-centre
graph: |
  Demand -> Call waiting time, Call abandoned, Reported problems
  Call waiting time -> Call abandoned -> Reported problems -> Discount sent
  Call waiting time, Call abandoned, Reported problems, Discount sent -> Churn
scenarios:
  shorter_wait:
    Call waiting time: {multiply: 0.8, sweep: [0.6, 0.7, 0.9, 1.0, 1.1]}
    cost: 300000 # the extra staff
changes:
  rise_in_churn: {of: Churn, by: Quarter, from: Q1, to: Q4}
model:
  values: {Churn: -4} # what one unit of churn is worth
report:
  rows: team-days
  title: Is a shorter wait worth the extra staff?
