"""What follows any fit: pooling over imputations, wider intervals, and ratios of its means."""
