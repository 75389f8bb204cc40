"""Finds the best node for one task: the full scan, and the shortcuts that give the same answer."""
