"""The errors that users are meant to read."""


class InputError(ValueError):
    """Input or a request that we refuse. The message is one line and names the cause."""


class StoreError(OSError):
    """Redis could not be reached, or refused a call. The message holds no password."""
