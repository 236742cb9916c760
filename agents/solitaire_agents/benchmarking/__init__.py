"""The benchmark: fixed budgets for training, our references, and one table across the games."""
