"""The binary grower, which CART and the forests share."""
