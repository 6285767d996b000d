"""Use cases over the store, on behalf of an actor."""
