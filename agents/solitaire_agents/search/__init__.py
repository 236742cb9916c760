"""Best-first search on the engine's kernels: the solver, and the fair planner."""
