"""All that Stable-Baselines3 needs of us: its kind of env, a policy, and playing its models."""
