"""From one shard's input to its transactions: partition readers, input gate, router, transaction builder.

`processor` runs them.
"""
