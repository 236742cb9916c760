"""Running jobs on processes or a cluster. It knows nothing of cards or files."""
