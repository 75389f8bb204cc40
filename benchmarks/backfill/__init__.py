"""Job logs through the engine, beside EASY backfilling."""

from benchmarks.backfill.comparison import against_easy

__all__ = ["against_easy"]
