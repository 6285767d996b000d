"""The offline gate."""
