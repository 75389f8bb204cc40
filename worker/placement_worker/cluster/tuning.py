"""Bounds on a cell's caches and shortcuts. They trade memory for speed, and never change a decision."""

from msgspec import Struct


class Tuning(Struct, frozen=True):
    cache_size: int = 4_000_000  # in column entries
    tasks_a_cache: int = 25_000  # a cell gets that size once more for so many placed tasks, up to five times in all
    change_log_length: int = 65_536
    attribute_columns: int = 160
    table_bytes: int = 32 << 20  # of one attribute's remembered answers to patterns and the like
    short_column: int = 512  # a tally of no more domains is never sparse
    block_bits: int = 8  # a ranking with nothing to spread over cuts the nodes into blocks of 2**this
    top_length: int = 512  # nodes that a ranking with one scorer keeps in order
    scan_micros: int = 10  # what a scan of no nodes is taken to cost; the higher, the sooner rankings are built
    few_rows: int = 64  # a rule that leaves only so many nodes, or a sixteenth of them, has just those scanned
    shared_entries: int = 400_000  # nodes in all shared rankings together
    tree_updates: int = 20_000  # each may leave an entry behind in a heap
    reclaim_queues: tuple[int, ...] = (1, 16)  # victims are sought in so many queues first, and then in all
    need_columns: int = 16  # of waiting tasks; a need without a column counts as nothing, which only costs tries
