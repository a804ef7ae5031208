"""Signs in the data that a confounder was left out."""
