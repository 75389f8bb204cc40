"""The `defrag` strategy: place a task where it takes the least from the GPU requests that are likely to follow.

`history` remembers a cell's latest GPU requests, `mix` turns them into a measure of what a node's room is worth,
`prices` weighs that by how scarce the node's GPUs are, and `strategy` ranks nodes by the worth that a task costs.
docs/defrag.md has the reasoning and the figures.
"""
