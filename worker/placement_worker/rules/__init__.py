"""What a task can ask of a node. A rule gives filters, which rule nodes out, and scorers, which rank the rest."""
