"""Helpers with no knowledge of rollouts."""
