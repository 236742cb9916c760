"""Playing agents on the same deals, and the statistics of how they compare."""
