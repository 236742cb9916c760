"""Playing agents on the same deals, and reporting how they compare."""
