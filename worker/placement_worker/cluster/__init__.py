"""The versioned snapshot of one cell: nodes as columns, and the tasks placed on them."""
