"""What all ensembles share: bags, out-of-bag results, the sequence of members, warm starts."""
