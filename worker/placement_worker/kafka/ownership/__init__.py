"""Which shard a cell belongs to, which worker owns that shard, and how a worker takes one over."""
