"""Plans: what to move, add or stop. Each is a pure function of one cell, and is worked out on a copy of it."""
