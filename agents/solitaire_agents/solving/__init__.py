"""Running the solver on many deals, and saving its verdicts."""
