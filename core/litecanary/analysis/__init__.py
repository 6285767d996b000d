"""The decision, with no I/O and no clock."""
