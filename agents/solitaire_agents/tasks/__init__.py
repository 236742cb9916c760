"""The public functions that play or solve many deals, and save what they find."""
