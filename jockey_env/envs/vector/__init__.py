"""The native vector twin of the array environments."""
