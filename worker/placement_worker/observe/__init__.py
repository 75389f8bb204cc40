"""Logs, traces, metrics and the HTTP page."""
