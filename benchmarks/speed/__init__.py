"""Timings beside peers. Not shipped: run `make bench` in a checkout."""
