"""Gradient boosting: a file for each stage, from the loss to the estimators."""
