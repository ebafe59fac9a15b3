"""What a fitted forest can tell: which columns matter and how, and which rows are alike."""
