"""Growing many trees at once, packing them, and sending rows down them."""
