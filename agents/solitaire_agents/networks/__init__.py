"""The networks, behind one interface. Ours play with no torch."""
