"""Training. A launch places runs, a run drives a learner, and a learner knows its algorithm."""
