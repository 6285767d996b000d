"""The ids by which an application may later name an answer, and whose they are."""

from typing import Any

from litecanary.store.served_ids import KnownId, ServedId, team_owner
from litecanary_gateway.protocols.request import Request, mappings
from litecanary_gateway.protocols.response_ids import response_ids


def owner_of(key: Any) -> str:
    """From the key's record alone, so that a caller cannot pass for another."""
    if key.team_id:
        return team_owner(key.team_id)
    return f"user {key.user_id}" if key.user_id else f"key {key.api_key}"


def served_ids(
    request: Request, sent: list[bytes], alias: str, owner: str, request_id: str
) -> list[ServedId]:
    texts = {*response_ids(sent), request.data.get("litellm_call_id"), _trace_id(request)} - {
        request.session_id
    }
    ids = [KnownId(alias, text) for text in texts if text and isinstance(text, str)]
    if request.session_id:
        ids.append(KnownId(alias, request.session_id, is_session=True))
    return [ServedId(known, owner, request_id) for known in ids]


def _trace_id(request: Request) -> str:
    """The one that LiteLLM reports to Langfuse."""
    data = request.data
    notes = mappings([data.get("metadata"), data.get("litellm_metadata")])
    given = [one.get(name) for name in ("existing_trace_id", "trace_id") for one in notes]
    logging = data.get("litellm_logging_obj")  # the proxy takes it out of a request that has failed
    params = getattr(logging, "litellm_params", {})
    own = (params.get("litellm_trace_id"), getattr(logging, "litellm_trace_id", None))
    return str(next(filter(None, (*given, request.session_id, *own)), ""))
