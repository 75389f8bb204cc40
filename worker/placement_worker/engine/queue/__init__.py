"""The waiting tasks: their order, which of them are worth a try, and what makes the others worth one again."""
