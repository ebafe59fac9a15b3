"""A single tree as text, rules, SQL and a picture, all from one view of it."""
