"""Running the benchmark: studies, statistics, reports and the command line."""
