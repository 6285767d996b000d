"""The `litecanary` command."""
