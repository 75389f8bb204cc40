"""A cell as records for the state topic, and as an export."""
