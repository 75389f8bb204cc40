"""The read-only HTTP server: probes, metrics, JSON and the live page."""
