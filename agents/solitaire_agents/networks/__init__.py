"""The networks as they play: compiled and NumPy code, with no torch."""
