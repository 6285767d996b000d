"""One question, through each API of the OpenAI and Anthropic SDKs."""

from typing import Any, NamedTuple

APIS = ("chat", "completions", "responses", "messages")
QUESTION = "Where is my order?"


class Reply(NamedTuple):
    text: str
    headers: Any
    body: Any  # the response, or a stream's events

    @property
    def version(self):
        return self.headers.get("x-litecanary-version")

    @property
    def request_id(self):
        return self.headers["x-litecanary-request-id"]


def send(stack, api="chat", *, model="support", question=QUESTION, system=None, key=None, **options):
    """The SDK's raw response."""
    client = stack.anthropic if api == "messages" else stack.openai
    client = (client.with_options(api_key=key) if key else client).with_raw_response
    asked = [{"role": "user", "content": question}]
    match api:
        case "chat":
            opening = [{"role": "system", "content": system}] if system else []
            return client.chat.completions.create(model=model, **{"messages": opening + asked, **options})
        case "completions":
            return client.completions.create(model=model, prompt=question, **options)
        case "responses":
            options |= {"instructions": system} if system else {}
            return client.responses.create(model=model, input=question, **options)
    options |= {"system": system} if system else {}
    return client.messages.create(model=model, max_tokens=100, messages=asked, **options)


def ask(stack, api="chat", *, stream=False, **options):
    raw = send(stack, api, stream=stream, **options)
    body = list(raw.parse()) if stream else raw.parse()
    text = "".join(piece(api, event) for event in body) if stream else whole(api, body)
    return Reply(text, raw.headers, body)


def whole(api, body):
    match api:
        case "chat":
            return body.choices[0].message.content
        case "completions":
            return body.choices[0].text
        case "responses":
            return body.output_text
    return "".join(getattr(block, "text", "") for block in body.content)


def piece(api, event):
    match api:
        case "chat":
            return "".join(choice.delta.content or "" for choice in event.choices)
        case "completions":
            return "".join(choice.text or "" for choice in event.choices)
        case "responses":
            return event.delta if event.type == "response.output_text.delta" else ""
    return getattr(event.delta, "text", "") if event.type == "content_block_delta" else ""
