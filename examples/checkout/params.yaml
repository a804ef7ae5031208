# Which checkout should ship?
# 60,000 simulated users saw the old checkout or one of three new ones, at random.
# In truth `one_page` brings 15% more orders, and `new_font` does nothing.
# `upsell` makes orders 15% larger, but 2.5 more users in 100 ask for a refund.
seed: 975

data:
  source: example:checkout

question:
  treatment: checkout
  control: old
  outcome: [revenue, refunded, load_time, order_value, orders, visits]
  threshold: {revenue: 2%, refunded: 0.01, load_time: 3%}

outcomes:
  revenue: {scale: relative, better: higher}
  refunded: {role: guardrail, better: lower}
  load_time: {role: guardrail, better: lower, scale: relative}
  order_value: {role: secondary, better: higher, scale: relative, numerator: revenue, denominator: orders}
  orders: {role: secondary, better: higher, scale: relative}
  visits: {role: secondary, better: higher, scale: relative}

confounders: []       # a randomised experiment
covariates: [past_orders, past_revenue]   # from before it began, for precision

checks:
  allocation: {old: 1, one_page: 1, upsell: 1, new_font: 1}   # the split that was meant

report:
  title: Which checkout should ship?
  rows: users
  units: {revenue: euros}
  threshold: {revenue: the switch's cost}
  labels: {checkout: the checkout, revenue: revenue, refunded: refunds, load_time: load time, order_value: revenue per order}
