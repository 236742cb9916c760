"""One loop that checks, saves and resumes, and the learners that it drives."""
