"""The own section of each estimator that has one. `report.method` lists them."""
