"""Forests, bagging, and what can be learnt from them."""
