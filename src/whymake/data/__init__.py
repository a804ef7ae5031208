"""From `data.source` to the rows that estimators take.

`source` fetches the bytes, `table` reads columns from them, and `rows` filters and types those.
Each design then has a shape of its own: a `panel`, a `discontinuity`, or a `cohort`, which
`imputation` completes and which gives a `sample` for each contrast.
"""
