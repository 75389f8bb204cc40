"""What each input event does to a cell. A handler returns whether it changed the cell.

Whatever rejects an event does so before anything has changed.
"""
