"""Rounds in a cell that queues share. The order of turns follows the ranks, which change with every placement."""
