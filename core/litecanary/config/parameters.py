"""The kinds of call parameter: reserved ones, credentials, limits, and those that shape an answer."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from litecanary.errors import InputError

# These belong to the application's request, or to the LiteLLM config, where credentials stay out of Redis.
RESERVED = frozenset(
    {"model", "messages", "prompt", "input", "system", "instructions", "stream", "stream_options"}
    | {"metadata", "litellm_metadata", "fallbacks", "user", "headers", "extra_headers", "user_config"}
    | {"api_key", "api_base", "base_url", "client_secret", "azure_ad_token", "vertex_credentials"}
)

LENGTH_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
REASONING = ("reasoning_effort", "reasoning", "thinking")

# These mean the same to any model. Token ids and `extra_body` are for one model or provider alone.
GENERATION = frozenset(
    {"temperature", "top_p", "top_k", "min_p", "seed", "stop", "stop_sequences", "n", "verbosity"}
    | {"presence_penalty", "frequency_penalty", "repetition_penalty", "logprobs", "top_logprobs"}
    | {"response_format", "tools", "tool_choice", "parallel_tool_calls", *LENGTH_LIMITS, *REASONING}
)

# How LiteLLM limits and retries an entry's calls.
LIMITS = frozenset(
    {"rpm", "tpm", "itpm", "otpm", "max_parallel_requests", "max_budget", "budget_duration"}
    | {"timeout", "stream_timeout", "num_retries", "max_retries", "cooldown_time"}
)
_NOT_SHAPING = re.compile(r"cost|timeout|cache_key|^(aws|azure)_", re.IGNORECASE)

# Providers keep adding names, so any name that sounds secret is one, unless it is an ordinary word.
_SECRET = re.compile(
    r"key|token|secret|passw|passphrase|credential|auth|header|cookie|signature|cert|bearer|external_id"
    r"|jwt|connection_?string|service_account(?!_id)",
    re.IGNORECASE,
)
_ORDINARY = re.compile(
    r"author(?!i[sz])|keyword|cache_key|certain|concert|tokens|tokenizer|token_(ids|limit|budget|count)"
    r"|(?<![a-z])(bos|eos|pad|stop|start|end|max|min|per)_token|token_cost",
    re.IGNORECASE,
)
_SCHEMA = re.compile(r"response_format|guided_json|(\w+_)?schema")


def may_shape_answer(name: str) -> bool:
    return name not in LIMITS and not _NOT_SHAPING.search(name)


def check_parameters(params: Mapping[str, Any], place: str = "") -> None:
    """Refuses what may not be stored. The message never holds a value."""
    reserved = (name for name in params if name in RESERVED or name.startswith("aws_"))
    if name := next(reserved, None) or next(credential_names(params), None):
        raise InputError(f"{place}{name} belongs to the request or the LiteLLM config: set it there")


def check_judge_parameters(policy: Mapping[str, Any]) -> None:
    """For a policy on its way into Redis. One that is stored already must still open."""
    judge = policy.get("judge")
    if isinstance(judge, Mapping) and isinstance(params := judge.get("params"), Mapping):
        check_parameters(params, "judge.params: ")


def credential_names(value: Any) -> Iterator[str]:
    """At any depth, as dotted paths."""
    if isinstance(value, list):
        for item in value:
            yield from credential_names(item)
    elif isinstance(value, Mapping):
        for name, inner in value.items():
            if _is_credential(name, inner):
                yield name
            elif not _is_schema(name, inner):
                yield from (f"{name}.{path}" for path in credential_names(inner))


def without_credentials(value: Any) -> Any:
    if isinstance(value, list):
        return [without_credentials(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {
        name: inner if _is_schema(name, inner) else without_credentials(inner)
        for name, inner in value.items()
        if not _is_credential(name, inner)
    }


def _is_credential(name: str, value: object) -> bool:
    can_hold_one = value is not None and not isinstance(value, bool | float)
    return can_hold_one and bool(_SECRET.search(_ORDINARY.sub(" ", name)))


def _is_schema(name: str, value: object) -> bool:
    """A JSON schema names the fields of an answer, and holds no value for them."""
    return isinstance(value, Mapping) and (bool(_SCHEMA.fullmatch(name)) or value.get("type") == "object")
