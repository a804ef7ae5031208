# Who should get which e-mail?
# 30,000 simulated customers were sent nothing, a newsletter or a coupon, at random.
# The true average effects on the chance of ordering are 0.3 and 6.4 percentage points.
seed: 975

data:
  source: example:email

question:
  treatment: email
  control: none
  outcome: ordered

outcomes:
  ordered: {better: higher}

confounders: []       # a randomised experiment
covariates: [months_since_order, past_spend, emails_last_month, new_customer, channel]

checks:
  allocation: {none: 1, newsletter: 1, coupon: 1}   # the split that was meant

estimators:
  naive: {}
  regression: {}
  aipw: {}

heterogeneity:
  by: [channel, new_customer]
  bands: {months_since_order: [3, 6, 9]}
  value: 30           # the margin on an order
  cost: {newsletter: 0.1, coupon: 1.5}

report:
  title: Who should get which e-mail?
  rows: customers
  labels: {email: the e-mail, ordered: ordering}
