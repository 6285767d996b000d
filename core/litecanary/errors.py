"""The errors that users are meant to read."""


class InputError(ValueError):
    """Input or a request that we refuse. The message is one line and names the cause."""


class NotFound(InputError):
    """No alias, version, model or record has that name."""


class Conflict(InputError):
    """The request is well formed, but the present state does not allow it."""


class Forbidden(InputError):
    """This person may not do that, or the gate does not admit the version."""


class Unauthenticated(InputError):
    """The API token is missing, unknown, expired or revoked."""


class TooLarge(InputError):
    """The request's body is past the API's limit."""


class StoreError(OSError):
    """Redis or the controller could not be reached, or refused a call. The message holds no password."""


# As replies name them.
ERRORS: dict[str, type[Exception]] = {
    "not_found": NotFound,
    "conflict": Conflict,
    "forbidden": Forbidden,
    "unauthenticated": Unauthenticated,
    "too_large": TooLarge,
    "invalid": InputError,
    "unavailable": StoreError,
}


def kind_of(error: InputError | StoreError) -> str:
    return next(name for name, kind in ERRORS.items() if isinstance(error, kind))
