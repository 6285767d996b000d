"""What a request asks of its answer."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from msgspec import Struct

from litecanary.models.version import Version

MAX_TOOLS = 512  # of one request that are read
MAX_STOPS = 16
MAX_PROMPT = 1_000_000  # characters that are searched

Body = Mapping[str, Any]

# The fields of a request that say what its answer must be like.
SCHEMAS = frozenset({"tools", "functions", "response_format", "text", "output_config", "output_format"})
OPTIONS = frozenset({"tool_choice", "function_call", "parallel_tool_calls"})
OPTIONS |= {"n", "logprobs", "stop", "stop_sequences", "echo"}


class Expectations(Struct, frozen=True):
    wants_json: bool = False
    schema: Any = None  # of that JSON, if the request gives one
    tools: Mapping[str, Any] = {}  # the schema of each tool's arguments, or None, in the request's order
    lists_all_tools: bool = False  # false if the provider or the gateway may add more, as for MCP
    needs_call: bool = False
    allowed_tools: tuple[str, ...] | None = None  # where `tool_choice` narrows them
    allows_several_calls: bool = True
    choices: int = 1
    wants_logprobs: bool = False
    stops: tuple[str, ...] = ()
    offered: tuple[Body, ...] = ()  # the tools, with their descriptions
    body: Body = {}  # its prompt is read only if an answer holds a marker

    @classmethod
    def of(cls, body: Body) -> Self:
        """From the body of a request to Chat Completions, Completions, Responses or Anthropic's Messages."""
        wanted = _mapping(
            body.get("response_format")
            or _mapping(body.get("text")).get("format")
            or _mapping(body.get("output_config")).get("format")
            or body.get("output_format")
        )
        listed = _items(body.get("tools") or body.get("functions"))
        functions = [_function(tool) for tool in listed[:MAX_TOOLS]]
        named = [tool for tool in functions if isinstance(tool.get("name"), str) and "tools" not in tool]
        choice = body.get("tool_choice") or body.get("function_call")
        needs_call, allowed_tools = _read_choice(choice)
        # An echoed prompt may hold its own stop sequences.
        stop = None if body.get("echo") else body.get("stop") or body.get("stop_sequences")
        return cls(
            wants_json=wanted.get("type") in ("json_object", "json_schema"),
            schema=_mapping(wanted.get("json_schema", wanted)).get("schema", wanted.get("response_schema")),
            tools={tool["name"]: tool.get("parameters", tool.get("input_schema")) for tool in named},
            lists_all_tools=0 < len(named) == len(listed),
            needs_call=needs_call and bool(listed),
            allowed_tools=allowed_tools,
            allows_several_calls=body.get("parallel_tool_calls") is not False
            and not _mapping(choice).get("disable_parallel_tool_use"),
            choices=count if isinstance(count := body.get("n"), int) else 1,
            wants_logprobs=bool(body.get("logprobs")),
            stops=tuple(one for one in (_items(stop) or [stop])[:MAX_STOPS] if one and isinstance(one, str)),
            offered=tuple(named),
            body=body,
        )

    def mentions(self, marker: str) -> bool:
        room = MAX_PROMPT
        prompt = [self.body.get(name) for name in ("system", "instructions", "prompt", "messages", "input")]
        descriptions = (tool.get("description") for tool in self.offered)
        for text in _texts([*prompt, *map(_prefill, prompt), *descriptions], depth=4):
            if marker in text[:room]:
                return True
            if (room := room - len(text) - 100) <= 0:  # many short texts are work too
                break
        return False


def asked_of(version: Version, body: Body, candidate: Version) -> dict[str, Any]:
    """The request's SCHEMAS and OPTIONS under a version, which may change them.

    A schema that it only takes out, the caller still expects. What the candidate keeps is set in the
    baseline's entry, so both are held to it.
    """
    asked: dict[str, Any] = {}
    for layer in (candidate.defaults, version.defaults, body, version.params):
        asked |= {name: layer[name] for name in OPTIONS & layer.keys()}
        asked |= {name: layer[name] for name in SCHEMAS if layer.get(name)}
    return asked


def _read_choice(choice: object) -> tuple[bool, tuple[str, ...] | None]:
    """Whether a call is required, and to which tools."""
    given = _function(choice)
    kind = choice if isinstance(choice, str) else given.get("type")
    if kind == "none":
        return False, ()
    if kind == "allowed_tools":
        subset = _mapping(given.get("allowed_tools", given))
        names = tuple(str(_function(tool).get("name")) for tool in _items(subset.get("tools"))[:MAX_TOOLS])
        return subset.get("mode") == "required", names
    if isinstance(name := given.get("name"), str):
        return True, (name,)
    return kind in ("required", "any"), None


def _function(tool: object) -> Body:
    """Chat Completions wraps what the other APIs give directly."""
    given = _mapping(tool)
    return _mapping(given.get("function") or given.get("custom") or given)


def _prefill(turns: object) -> object:
    """A last turn in the model's name is the application's own opening for the answer."""
    last = _mapping(turns[-1]) if isinstance(turns, list) and turns[1:] else {}
    return last.get("content") if last.get("role") == "assistant" else None


def _texts(content: object, depth: int) -> Iterator[str]:
    """What the application wrote. The model's own earlier turns ask for nothing."""
    if isinstance(content, str):
        yield content
        return
    for item in _items(content) if depth else ():
        if not isinstance(item, dict):
            yield from _texts(item, depth - 1)
        elif item.get("role") != "assistant":
            yield from _texts(item.get("content") or item.get("text") or item.get("output"), depth - 1)


def _mapping(value: object) -> Body:
    return value if isinstance(value, dict) else {}


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
