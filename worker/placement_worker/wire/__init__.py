"""Input events as they are sent: their types and schemas, decoding and encoding."""
