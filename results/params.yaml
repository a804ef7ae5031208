seed: 975
data:
  source: example:discount
  sha256:
  format:
  sheet:
  header:
  delimiter:
  decimal:
  day_first:
  encoding: utf-8
  blanks:
  query:
  categorical: []
  numeric: []
  where:
  missing: stop
  imputations: 20
  weights:
  counts:
  cluster:
  time:
  trim: 0.0
question:
  treatment: discount
  outcome:
  - sales
  control:
  treated:
  event:
  estimand: att
  threshold: 1.0
  level: 0.95
  mediator: []
graph: |
  visits -> discount -> sales
  visits -> sales
  discount -> is_loyal <- sales
confounders:
covariates: []
blocks: []
design:
outcomes:
  sales:
    scale:
    numerator:
    denominator:
    cap:
    time:
    event:
    horizon:
    competing:
    measure: risk
    better: higher
    role:
estimators:
  naive: {}
  regression:
    terms:
    link: identity
  bayes:
    terms:
    link:
    draws: 4000
    tune: 1000
    chains: 5
    priors:
      Intercept:
        dist: Normal
        mu: 0.0
        sigma: 10.0
      visits:
        dist: Gamma
        mu: 0.9
        sigma: 0.3
      discount:
        dist: Normal
        mu: 0.0
        sigma: 5.0
      is_loyal:
        dist: Normal
        mu: 0.0
        sigma: 5.0
      sigma:
        dist: Exponential
        lam: 0.5
  ipw:
    propensity: auto
    terms:
  boosting:
    folds:
    leaves:
    - 3
    - 8
    - 24
  aipw:
    propensity: auto
    outcome: auto
primary: aipw
learners:
  folds:
  repeats:
checks:
  alpha: 0.01
  hole_share: 0.05
  balance_limit: 0.1
  effective_rows: 20.0
  negative_controls: []
  allocation:
  not_units: []
  outliers_are_real: false
  self_test: true
  repetitions:
  rows:
  calibration:
  panel:
    bias: 0.1
    pre_fit: 3.0
heterogeneity:
scenarios: {}
changes: {}
model:
  outcomes: []
  values: {}
  mechanisms: {}
  time:
  lags: {}
  block:
  resamples: 200
  rows: 100000
analyses: {}
for_each:
report:
  title:
  rows: customers
  threshold: the discount's cost
  labels:
    discount: the discount
    sales: sales
  units:
    sales: euros
  full: false
  notebooks: []
