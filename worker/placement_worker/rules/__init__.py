"""Checks say which nodes can take a task, and ranks which of them gets it."""
