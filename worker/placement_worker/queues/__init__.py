"""Queues that share a cell: their tree, what each may have, and the one rank for order and for eviction."""
