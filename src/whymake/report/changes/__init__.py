"""The chapter on what moved a mean."""
