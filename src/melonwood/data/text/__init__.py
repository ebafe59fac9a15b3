"""What cells of text mean, whether they come from a file or from a table in memory."""
