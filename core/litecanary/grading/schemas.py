"""JSON Schema, for schemas that callers wrote: nothing is fetched, and patterns run in linear time."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonschema_rs
import msgspec

from litecanary.errors import InputError

MAX_SCHEMA = 64_000  # bytes
MAX_PATTERNS = 32  # in one schema: compiling one can take a millisecond
MAX_WORK = 200_000_000  # a schema's bytes times a value's characters
CACHED = 512  # compiled schemas

Validator = Callable[[Any], bool]

_PATTERNS = jsonschema_rs.RegexOptions(size_limit=1 << 20, dfa_size_limit=1 << 18)
_NOT_LINEAR = re.compile(r"\(\?<?[=!]|\\[1-9]")  # look-around, or a back-reference
# Values, and the places where a looser schema would make the whole a stricter one.
_KEPT_AS_GIVEN = ("const", "enum", "not", "if", "oneOf")


def compile_schema(schema: Any) -> Validator:
    try:
        compiled = jsonschema_rs.validator_for(
            schema, offline=True, validate_formats=False, pattern_options=_PATTERNS
        )
    except ValueError as error:
        if isinstance(getattr(error, "kind", None), jsonschema_rs.ValidationErrorKind.Referencing):
            raise InputError(f"it refers to something that is not inside it ({_cause(error)})") from None
        raise InputError(_cause(error)) from None
    return compiled.is_valid


def misses_schema(value: Any, characters: int, schema: Any) -> bool:
    """False also where there is no schema, or it is invalid or too costly: that is not the model's fault."""
    if not isinstance(schema, dict):
        return False
    try:
        source = msgspec.json.encode(schema)
    except (TypeError, ValueError, RecursionError):
        return False
    if len(source) > MAX_SCHEMA or len(source) * characters > MAX_WORK:
        return False
    fits = _cached(source)
    return fits is not None and not fits(value)


@lru_cache(maxsize=CACHED)
def _cached(source: bytes) -> Validator | None:
    if source.count(b'"pattern') > MAX_PATTERNS:
        return None
    try:
        return compile_schema(_portable(msgspec.json.decode(source)))
    except (InputError, RecursionError):
        return None


def _portable(schema: Any) -> Any:
    """Providers also take OpenAPI's spellings and older drafts'. What cannot be checked is left out."""
    if isinstance(schema, list):
        return list(map(_portable, schema))
    if not isinstance(schema, dict):
        return schema
    own = {name: part if name in _KEPT_AS_GIVEN else _portable(part) for name, part in schema.items()}
    if isinstance(pattern := own.get("pattern"), str) and _NOT_LINEAR.search(pattern):
        del own["pattern"]
    if isinstance(own.get("type"), str):
        own["type"] = own["type"].lower()
    if isinstance(own.get("items"), list):
        own["prefixItems"] = own.pop("items")
    for bound in ("exclusiveMinimum", "exclusiveMaximum"):
        if isinstance(own.get(bound), bool):
            del own[bound]
    if own.get("nullable") is True:
        if isinstance(own.get("type"), str):
            own["type"] = [own["type"], "null"] if own["type"] != "null" else "null"
        if isinstance(own.get("enum"), list):
            own["enum"] = [*own["enum"], None]
    return own


def _cause(error: ValueError) -> str:
    return str(error).partition("\n")[0][:200]
