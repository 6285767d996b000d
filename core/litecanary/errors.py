"""The one error that users are meant to read."""


class InputError(ValueError):
    """Input or a request that we refuse. The message is one line and names the cause."""
