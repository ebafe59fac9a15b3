"""From scores to a verdict: tests, the choice, and its wording."""
