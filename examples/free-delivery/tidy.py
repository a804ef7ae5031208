"""One row for each customer, with what they spent before and after free delivery began."""

import pandas as pd

job = snakemake  # noqa: F821 (Snakemake defines it)
start = pd.Timestamp(job.params.start)
customers = pd.read_csv(job.input.customers, index_col="customer", parse_dates=["joined"])
orders = pd.read_csv(job.input.orders, parse_dates=["date"])

after = orders["date"] >= start
for name, period in {"spend_before": orders[~after], "spend_after": orders[after]}.items():
    spend = period.groupby("customer")["amount"].sum()
    customers[name] = spend.reindex(customers.index, fill_value=0).round(2)
customers["months_as_customer"] = (start - customers.pop("joined")).dt.days // 30
customers.to_csv(job.output[0], index=False)
