"""Judging an answer, for the gateway and for `eval` alike."""
