"""Child processes for `up` and `demo`."""
