"""Rare classes: resampling a table, and keeping probabilities true after it."""
