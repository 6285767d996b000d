"""Past requests, from a capture, plain bodies, an OpenAI batch file or LiteLLM's logs."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from litecanary.common.hashing import digest
from litecanary.config.parameters import RESERVED, credential_names, without_credentials
from litecanary.errors import InputError
from litecanary.grading.requests import as_chat, is_repeatable, mappings, turns_of
from litecanary_gate.evaluation.replies import CHAT, COMPLETIONS, MESSAGES, PATHS, RESPONSES
from litecanary_gate.readers.files import json_objects, naming, parse_json
from litecanary_gate.text import some

Data = dict[str, Any]

MAX_REQUESTS = 1_000_000
INPUT = {CHAT: "messages", MESSAGES: "messages", RESPONSES: "input", COMPLETIONS: "prompt"}

# LiteLLM's names for the calls, which it logs with a leading "a" when they are asynchronous.
_CALL_TYPES = {"completion": CHAT, "text_completion": COMPLETIONS, "responses": RESPONSES}
_CALL_TYPES |= {f"a{name}": path for name, path in _CALL_TYPES.items()} | {"anthropic_messages": MESSAGES}
# `user` would charge the replay to that user's budget.
_DROPPED = RESERVED - {*INPUT.values(), "system", "instructions", "metadata"} | {"background", "max_retries"}
_PROVIDER_STATE = ("previous_response_id", "conversation")
_HIDDEN = (b"redacted-by-litellm", b"litellm_truncated")


class PastRequest(msgspec.Struct, frozen=True, kw_only=True, tag="request"):
    key: str  # its content's hash, numbered where it was sent more than once
    path: str
    body: msgspec.Raw  # as JSON, which takes a fraction of the memory
    session: str = ""
    slice: str = ""

    def content(self) -> Data:
        return msgspec.json.decode(self.body, type=dict)

    def conversation(self) -> list[Data]:
        body = self.content()
        return as_chat(body.get("system") or body.get("instructions"), turns_of(body[INPUT[self.path]]))


@dataclass
class RequestSet:
    requests: list[PastRequest] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by the reason

    def notes(self) -> list[str]:
        return [f"Left out: {count:,} that {reason}." for reason, count in self.left_out.items()]


class _Line(NamedTuple):
    path: str | None  # None for an API that generates no text
    body: Any
    id: object = None
    session: object = None
    model: str | None = None  # only a log mixes the calls to several models


def read_requests(path: Path, models: Collection[str] = ()) -> RequestSet:
    """If a log has calls to any of `models`, its other calls are left out."""
    with naming(path):
        return collect(json_objects(path), models)


def collect(lines: Iterable[tuple[int, Data]], models: Collection[str] = ()) -> RequestSet:
    found = RequestSet()
    elsewhere: list[PastRequest] = []
    times: Counter[str] = Counter()
    logged: set[tuple[str, str]] = set()
    for count, (number, content) in enumerate(lines, 1):
        if count > MAX_REQUESTS:
            raise InputError(f"has more than the limit of {MAX_REQUESTS:,} requests")
        try:
            line = _recognise(content)
            body = _replayable(line)
        except _LeftOut as reason:
            found.left_out[str(reason)] += 1
            continue
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
        key = digest([line.path, msgspec.Raw(body)])[:20]
        if line.id and (str(line.id), key) in logged:
            found.left_out["repeat an earlier line, with its id"] += 1
            continue
        logged.add((str(line.id), key))
        times[key] += 1
        request = PastRequest(
            key=f"{key}-{times[key]}",
            path=str(line.path),
            body=msgspec.Raw(body),
            session=str(line.session or ""),
            slice=str(content.get("slice") or ""),
        )
        (found.requests if line.model is None or line.model in models else elsewhere).append(request)
    if found.requests and elsewhere:
        found.left_out["are calls to other models"] = len(elsewhere)
    found.requests = found.requests or elsewhere
    if not found.requests:
        raise InputError(" ".join(["has no request that can be replayed.", *found.notes()]))
    return found


class _LeftOut(Exception):
    """Its text completes "requests that ..."."""


def _recognise(content: Data) -> _Line:
    if "call_type" in content or "model_parameters" in content or "proxy_server_request" in content:
        return _logged(content)
    body = content.get("body", content.get("request", content))
    if not isinstance(body, dict):
        raise InputError("the request should be a JSON object")
    if url := content.get("url"):
        path = next((one for one in PATHS if str(url).rstrip("/").endswith(one.removeprefix("/v1"))), None)
    elif not (path := _path_of(body)):
        raise InputError(f"should be a request with `messages`, but has {some(list(body), 10) or 'nothing'}")
    session = content.get("session") or _session_of(body)
    return _Line(path, body, content.get("custom_id") or content.get("id"), session)


def _path_of(body: Data) -> str | None:
    if "messages" in body:
        is_anthropic = "system" in body or any("input_schema" in one for one in mappings(body.get("tools")))
        return MESSAGES if is_anthropic else CHAT
    return RESPONSES if "input" in body else COMPLETIONS if "prompt" in body else None


def _logged(entry: Data) -> _Line:
    """A StandardLoggingPayload, or a row of the spend logs."""
    path = _CALL_TYPES.get(str(entry.get("call_type") or "completion"))
    body = _object(entry.get("proxy_server_request"))
    body = _object(body.get("body")) or body
    if not body:
        body = {**_object(entry.get("model_parameters")), INPUT.get(path or CHAT, ""): entry.get("messages")}
    if path and not body.get(INPUT[path]):
        raise _LeftOut("were logged without their text")
    if path == COMPLETIONS and (turns := mappings(body["prompt"])):
        body["prompt"] = turns[0].get("content")
    session = entry.get("session_id") or _session_of(body) or entry.get("trace_id")
    model = str(entry.get("model_group") or entry.get("model"))
    return _Line(path, body, entry.get("request_id") or entry.get("id"), session, model)


def _session_of(body: Data) -> object:
    metadata = body.get("metadata")
    return body.get("litellm_session_id") or (isinstance(metadata, dict) and metadata.get("session_id"))


def _object(value: object) -> Data:
    """A database's export holds JSON as text."""
    parsed = parse_json(value) if isinstance(value, str) and value.startswith("{") else value
    return parsed if isinstance(parsed, dict) else {}


def _replayable(line: _Line) -> bytes:
    if line.path is None:
        raise _LeftOut("are not for text generation")
    name, given = INPUT[line.path], line.body.get(INPUT[line.path])
    if given == _HIDDEN[0].decode():
        raise _LeftOut("were logged without their text")
    if not given or not isinstance(given, str | list):
        raise InputError(f"`{name}` is missing or empty")
    if name == "messages" and not all(isinstance(one, dict) and "role" in one for one in given):
        raise InputError("`messages` should be a list of objects, each with a `role`")
    if not is_repeatable(line.body):
        raise _LeftOut("act at the provider, as with its own tools or MCP")
    if any(line.body.get(name) for name in _PROVIDER_STATE):
        raise _LeftOut("continue a conversation that the provider keeps")
    # Not sorted: the order of a schema's properties is the order in which a model writes them.
    body = msgspec.json.encode(_cleaned(line.body))
    if line.model is not None and any(mark in body for mark in _HIDDEN):
        raise _LeftOut("were logged without their text")
    return body


def _cleaned(body: Data) -> Data:
    kept = {
        name: value for name, value in body.items() if not _is_dropped(name, isinstance(value, str | dict))
    }
    kept |= {name: without_credentials(kept[name]) for name in ("metadata", "extra_body") if name in kept}
    return kept | ({"store": False} if kept.get("store") or "input" in kept else {})


@lru_cache(maxsize=1024)
def _is_dropped(name: str, can_be_secret: bool) -> bool:
    is_secret = can_be_secret and any(credential_names({name: ""}))
    return is_secret or name in _DROPPED or name.startswith(("aws_", "litellm_"))
