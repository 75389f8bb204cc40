"""OpenTelemetry. Only `environment` may be imported before it is known that a signal is switched on."""
