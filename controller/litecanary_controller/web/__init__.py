"""The controller's HTTP side."""
