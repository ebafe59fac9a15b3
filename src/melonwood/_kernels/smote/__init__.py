"""Neighbours, and new rows between them."""
