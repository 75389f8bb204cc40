"""Talking to Kafka's brokers. Nothing here calls the engine."""
