"""`Game`, one position that Python code can read and play, and `States`, many at once."""
