"""The gate's statistics."""
