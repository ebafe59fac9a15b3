"""What a fitted model can tell: which columns matter and how, and which rows are alike."""
