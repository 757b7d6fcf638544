"""The benchmark's rules: scoring, the tariff, the desk, the life of a program, and the trajectory."""
