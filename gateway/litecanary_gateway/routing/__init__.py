"""Which version a request gets."""
