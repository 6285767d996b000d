"""Pure views of an alias, for the CLI and the status page."""
