"""The field catalogue, the stored races, and the time-gated view of them."""
