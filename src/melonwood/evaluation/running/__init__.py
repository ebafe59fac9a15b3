"""Fitting the models on each split, and scoring what they predict."""
