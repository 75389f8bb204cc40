"""Everything that one cell knows, each part in a store that notes its own changes."""
