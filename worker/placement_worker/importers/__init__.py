"""Turns files that users already have into events."""
