"""One run: its budget, checks, checkpoints, random streams and logs, whatever the algorithm."""
