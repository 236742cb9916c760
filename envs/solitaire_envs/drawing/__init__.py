"""Showing a position as text or as a picture. Neither shows the order of the stock."""
