"""The leader's loop."""
