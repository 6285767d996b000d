"""The errors that users are meant to read."""


class InputError(ValueError):
    """Input or a request that we refuse. The message is one line and names the cause."""


class NotFound(InputError):
    """No alias, version, model or record has that name."""


class Conflict(InputError):
    """The request is well formed, but the present state does not allow it."""


class Forbidden(InputError):
    """This person may not do that, or the gate does not admit the version."""


class StoreError(OSError):
    """Redis could not be reached, or refused a call. The message holds no password."""
