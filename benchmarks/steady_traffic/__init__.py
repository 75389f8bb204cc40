"""What an event costs once a cell is set up, for many kinds of traffic."""
