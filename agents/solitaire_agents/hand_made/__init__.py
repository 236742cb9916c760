"""Hand-made knowledge of a position. None of it is learned."""
