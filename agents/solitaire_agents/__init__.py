"""Players, search, training and evaluation for the games in `solitaire_envs`."""
