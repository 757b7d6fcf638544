"""Policies as the command line and study files name them."""
