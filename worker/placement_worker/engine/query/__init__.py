"""Read-only views of a cell."""
