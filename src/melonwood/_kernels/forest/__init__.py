"""What a forest adds to the binary grower: bags, category keys and smoothing."""
