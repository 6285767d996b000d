"""From stream entries to observations."""
