"""Comparing versions on the same real requests, pair by pair."""
