"""Whole jobs that start from a file or a table with named columns, as the command does them."""
