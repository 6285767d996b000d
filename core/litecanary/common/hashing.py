"""Content hashes."""

from hashlib import sha256

import msgspec


def digest(content: object) -> str:
    """The SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return sha256(msgspec.json.encode(content, order="sorted")).hexdigest()
