"""Reads what kubectl prints, and manifests."""
