"""Why a mean changed: its Shapley split among the nodes (Budhathoki and others 2021)."""
