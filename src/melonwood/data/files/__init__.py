"""The stages between a file and a table: bytes, a grid of text, its layout, typed columns."""
