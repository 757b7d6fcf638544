"""JockeyBench: horse racing replayed day by day."""
