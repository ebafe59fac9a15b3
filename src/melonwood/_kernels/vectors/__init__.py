"""Several targets: a vector for each row, and for each leaf."""
