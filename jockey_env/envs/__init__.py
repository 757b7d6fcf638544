"""`JockeyEnv`, its workflows, its vector twin, and the loop that runs a policy."""
