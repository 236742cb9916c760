"""Everything that chooses moves."""
