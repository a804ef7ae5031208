# Does a discount raise sales by more than it costs?
# 700 simulated customers, by a model of Juan Orduz's (juanitorduz.github.io). The true effect is 2.
seed: 975

data:
  source: example:discount

question:
  treatment: discount
  outcome: sales
  estimand: att    # the effect on those who got one: rare visitors never do
  threshold: 1     # a discount pays if it adds more than this

outcomes:
  sales: {better: higher}

graph: |
  visits -> discount -> sales
  visits -> sales
  discount -> is_loyal <- sales

estimators:
  naive: {}
  regression: {}
  bayes:
    draws: 4000
    chains: 5
    priors:
      Intercept: {dist: Normal, mu: 0, sigma: 10}
      visits: {dist: Gamma, mu: 0.9, sigma: 0.3}
      discount: {dist: Normal, mu: 0, sigma: 5}
      is_loyal: {dist: Normal, mu: 0, sigma: 5}
      sigma: {dist: Exponential, lam: 0.5}
  ipw: {propensity: auto}
  boosting: {}
  aipw: {}

primary: aipw

report:
  rows: customers
  labels: {discount: the discount, sales: sales}
  units: {sales: euros}
  threshold: the discount's cost
