# How much weight do smokers gain by quitting?
# 1,566 people of the NHANES I Epidemiologic Follow-up Study, 1971 to 1982, as analysed by
# Hernán and Robins in "Causal Inference: What If".
seed: 975

data:
  source: example:nhefs
  categorical: [education, exercise, active]

question:
  treatment: qsmk     # quit smoking
  outcome: wt82_71    # weight gained, in kg
  estimand: ate

outcomes:
  wt82_71: {role: secondary, better: lower}   # a side effect, and no reason to keep smoking

confounders: [sex, race, age, education, smokeintensity, smokeyrs, exercise, active, wt71]

estimators:
  naive: {}
  regression: {}
  bayes: {}
  ipw:                # the book's propensity model
    propensity: logistic
    terms: >-
      sex + race + education + exercise + active
      + age + I(age**2) + smokeintensity + I(smokeintensity**2)
      + smokeyrs + I(smokeyrs**2) + wt71 + I(wt71**2)
  boosting: {}
  aipw: {}

primary: aipw

report:
  rows: smokers
  labels: {qsmk: quitting smoking, wt82_71: the 11-year weight gain}
  units: {wt82_71: kg}
