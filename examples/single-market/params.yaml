# Did a campaign in one market bring in more orders?
# 40 simulated markets over 52 weeks. The true effect is 60 orders a week.
seed: 975

data:
  source: example:single-market

question:
  treatment: campaign    # 1 in the weeks when it ran, in the one market that had it
  outcome: orders

outcomes:
  orders: {better: higher}

# With one treated unit, `synthetic_did` gives the answer, and placebos give its interval.
design: {kind: panel, unit: market, time: week}

report:
  rows: markets
  labels: {campaign: the campaign, orders: orders}
