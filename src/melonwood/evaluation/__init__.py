"""Cross-validating models, and saying what the results do and do not show."""
