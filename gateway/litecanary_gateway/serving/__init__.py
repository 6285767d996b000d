"""One request, from its assignment to its outcome."""
