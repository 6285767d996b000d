"""Applies a version's model, prompt and parameters to a request. The request itself is never changed."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from litecanary.config.parameters import LENGTH_LIMITS, RESERVED
from litecanary.models.version import Prompt, Version
from litecanary_gateway.protocols.request import INPUT, SYSTEM, SYSTEM_ROLES, Api, Data, Request, texts

_LENGTH_LIMIT = {
    Api.COMPLETIONS: "max_tokens",
    Api.RESPONSES: "max_output_tokens",
    Api.MESSAGES: "max_tokens",
}


def apply_version(request: Request, version: Version) -> Data:
    request = _without_replaced_prompt(request, version)
    data = {**request.data, "model": version.model}
    for name, value in version.defaults.items():
        data.setdefault(name, deepcopy(value))  # LiteLLM edits some values, such as schemas, in place
    for name, value in version.params.items():
        if name in RESERVED:
            continue
        if name in LENGTH_LIMITS:
            data = {key: kept for key, kept in data.items() if key not in LENGTH_LIMITS}
            name = _LENGTH_LIMIT.get(request.api, name)
        data[name] = deepcopy(value)
        if value is None:
            del data[name]
    # Only a None in the call keeps the Router from filling in the entry's own value.
    data |= {name: None for name, value in version.defaults.items() if value is None}
    if version.prompt and fits(request, version):
        data |= _prompted(request, version.prompt)
    return data


def fits(request: Request, version: Version) -> bool:
    """False if the version's prompt has no place in this request."""
    prompt = version.prompt
    if prompt is None:
        return True
    find = prompt.find if prompt.mode == "edit" else ""
    if request.api is Api.COMPLETIONS:
        given = request.data["prompt"]
        return all(isinstance(text, str) and find in text for text in _as_list(given))
    own = [request.data.get(SYSTEM.get(request.api, "")), *map(_system_content, request.turns)]
    return prompt.mode != "edit" or any(find in text for content in own for text in texts(content))


def _without_replaced_prompt(request: Request, version: Version) -> Request:
    """A version that names a stored prompt, itself or in its entry, takes the application's out."""
    stored = request.stored_prompt
    if not (stored and ("prompt_id" in version.params or version.model in stored.replaced_on)):
        return request
    data = request.data | stored.own_params
    unset = (name for name, value in stored.own_params.items() if value is None)
    for name in (*unset, "prompt_id", "prompt_version", "prompt_label"):
        data.pop(name, None)
    if stored.turns:
        data[INPUT[request.api]] = data[INPUT[request.api]][stored.turns :]
    return replace(request, data=data, stored_prompt=None)


def _prompted(request: Request, prompt: Prompt) -> Data:
    field = INPUT[request.api]
    given = request.data.get(field)
    if request.api is Api.COMPLETIONS:
        # The whole prompt is the application's question, so ours can only go before it.
        prompt = prompt if prompt.mode == "edit" else Prompt("prepend", prompt.text)
        changed = [_merge_prompt(text, prompt) for text in _as_list(given)]
        return {field: changed if isinstance(given, list) else changed[0]}

    # A system prompt in a field of its own is handled as one more message, and then put back.
    system_field = SYSTEM.get(request.api, "")
    head = {"role": "system", "content": request.data.get(system_field)}
    turns = given if isinstance(given, list) else []
    part = "input_text" if request.api is Api.RESPONSES else "text"
    head, *turns = _with_prompt([head, *turns], prompt, part, has_field=bool(system_field))
    if not system_field:
        return {field: [head, *turns] if head["content"] else turns}
    changes = {field: turns} if isinstance(given, list) else {}
    return changes | ({system_field: head["content"]} if head["content"] else {})


def _with_prompt(messages: list[Any], prompt: Prompt, part: str, *, has_field: bool) -> list[Any]:
    """The first message stands for the system field, and may be empty."""
    places = [index for index, message in enumerate(messages) if _system_content(message)]
    if prompt.mode == "replace" or not places:
        rest = [message for index, message in enumerate(messages) if index and index not in places]
        return [{"role": "system", "content": prompt.text}, *rest]
    first = [0] if has_field or places[0] > 1 else places[:1]
    chosen = {"prepend": first, "append": places[-1:], "edit": places}[prompt.mode]
    return [
        {**message, "content": _merge_prompt(message["content"], prompt, part)}
        if index in chosen
        else message
        for index, message in enumerate(messages)
    ]


def _merge_prompt(content: Any, prompt: Prompt, part: str = "text") -> Any:
    """The application's content, a string or a list of parts, once it has met the prompt."""
    if prompt.mode == "edit":
        if isinstance(content, str):
            return content.replace(prompt.find, prompt.text)
        return [
            {**own, "text": _merge_prompt(own["text"], prompt)} if texts([own]) else own for own in content
        ]
    order = 1 if prompt.mode == "prepend" else -1
    if isinstance(content, list):
        before, after = [[{"type": part, "text": prompt.text}], content][::order]
        return [*before, *after]
    return "\n\n".join(filter(None, [prompt.text, content][::order]))


def _system_content(message: object) -> Any:
    if isinstance(message, dict) and message.get("role") in SYSTEM_ROLES:
        content = message.get("content")
        return content if isinstance(content, str | list) else None
    return None


def _as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]
