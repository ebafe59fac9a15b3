"""Compiling kernels before they are needed, on several cores, by running small jobs."""
