"""What all models share: reading a table, the link, and being wrapped."""
