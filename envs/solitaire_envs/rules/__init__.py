"""Cards, moves, rule records and deal numbers: plain Python that everything else builds on."""
