"""Translates Kubernetes' objects into events. It is pure, and the bridge and the importer share it."""
