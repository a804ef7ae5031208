"""Further analyses: their wording, which is quick to import, and their chapter."""
