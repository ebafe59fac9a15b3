"""Judging predictions that another tool made."""
