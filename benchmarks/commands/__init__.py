"""The commands of `jockeybench`. Each module has `register(app)`, and imports nothing heavy until its command runs."""
