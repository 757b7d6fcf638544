"""A trajectory's events, and their storage."""
