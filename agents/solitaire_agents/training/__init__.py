"""PPO training. Only `options` can be imported without the `train` extra."""
