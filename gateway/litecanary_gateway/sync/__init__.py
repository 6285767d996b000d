"""The threads that talk to Redis."""
