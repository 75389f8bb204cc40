"""What the bridge should send and write, given what it has seen. It does no I/O and reads no clock."""
