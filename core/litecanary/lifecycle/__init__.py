"""Pure rules on an alias's state."""
