"""Text as people type and save it. Nothing here knows the rules, so they may build on it."""
