"""The engine on files of events, with a virtual clock and no broker."""
