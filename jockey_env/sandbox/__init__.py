"""Runs confined Python and relays its calls. It knows nothing of racing.

`helper`, `confine`, `guest` and `frames` run outside the host process, where this package cannot be imported by its
name, so they import one another relatively and import nothing else of ours.
"""
