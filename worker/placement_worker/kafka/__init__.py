"""The Kafka shell around the engine, and the only package that imports aiokafka.

Every cell belongs to a shard: one partition number, the same on every topic. `ownership` gives each shard to one
worker, which fences the previous owner and replays the state topic. `pipeline` then turns the shard's input into
transactions of decisions, changed state and input offsets. `io` talks to the brokers. Memory is never repaired:
after any doubt the owner drops it and replays the state topic again.
"""
