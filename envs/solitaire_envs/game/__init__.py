"""`Game`, a position that Python code can read and play, and its text form."""
