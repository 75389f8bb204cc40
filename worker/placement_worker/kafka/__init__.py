"""The Kafka shell around the engine, and the only package that imports aiokafka.

Every cell has a home: one partition number, the same on every topic. The consumer group (`group`) gives each home
to one worker. The owner (`home`) fences its predecessor and replays the changelog; then a `session` turns input
(`feed`) into rounds (`rounds`), each committed as one transaction (`producer`) of decisions, changed state and
input offsets. Memory is never repaired: after any doubt the session is dropped and the next one replays the log.
"""
