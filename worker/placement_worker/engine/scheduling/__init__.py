"""Rounds, and what happens to a task or a gang when its turn comes."""
