"""The placement half of a cluster scheduler."""
