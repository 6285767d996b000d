"""The scripted provider with three more APIs, a record of requests, and faults that only tests need.

A model's scripted `answer` chooses the fault: see FAULTS.
"""

import asyncio
import json
import re
import time
from collections import deque

from aiohttp import web

from litecanary_cli.demo.provider import Provider, chunks, completion, http_error, main

FAULTS = {
    "<empty>": "a well-formed answer with nothing in it",
    "<dies>": "the stream opens, and drops before any content",
    "<silent>": "the stream opens, and no content follows",
    "<drops>": "the connection drops after some content",
    "<stops>": "the stream ends cleanly after some content, with no finish reason",
    "<stalls>": "some content, and then nothing",
    "<busy>": "a 429 that asks for a wait of 2 s",
    "<busy once>": "the same, but only the first time that a question is asked",
    "<cut>": "no answer, because the limit on its tokens was reached (chat only)",
    "<thinks>": "a stream of reasoning, and no answer (not text completions)",
    "<thinks on>": "reasoning, and the answer only after a POST to /go-on",
    "<long>": "an answer that ends at the token limit, in chat and text completions",
    "<error>": "an answer whose finish reason is an error",
    "<preamble>": "a message that says what is being done, and then the answer (Responses, not streamed)",
    "<tool>": "a tool call",
    "<bad tool>": "a tool call whose arguments are not JSON",
    "<twin tools>": "two tool calls with one id (not Messages)",
    "<name twice>": "a tool call whose stream repeats the tool's name (chat only)",
    "<thorough>": "as many choices as were asked for, with logprobs after reasoning (chat only)",
    "<refusal>": "the provider's own refusal signal",
    "<policy>": "a 400 for the content",
    "<signed>": "reasoning that only this model can read; a 400 for another's in the history",
    "<strict>": "the same, and a 400 for earlier answers that have none of its own",
    "<renamed>": "an answer that names another model than the one asked for",
    "<cached>": "nearly all of the prompt came from the provider's cache",
    "<cache write>": "nearly all of the prompt went into the provider's cache (Messages only)",
    "<reasoning inside>": "900 more tokens of reasoning, counted in the output (not Messages)",
    "<reasoning outside>": "the same, counted only in the total",
}
ARGUMENTS = {"<tool>": '{"city": "Oslo"}', "<bad tool>": '{"city": '}
ARGUMENTS |= dict.fromkeys(("<twin tools>", "<name twice>"), ARGUMENTS["<tool>"])
LOGPROBS = {"content": [{"token": "a", "logprob": -0.1, "bytes": [97], "top_logprobs": []}]}
ENDINGS = {"<cut>": "length", "<long>": "length", "<error>": "error"}
TEXT = "Here is the answer."
THINKING = ("<thinks>", "<thinks on>")
THOUGHT = "Let me think."
PREAMBLE = "Let me check."


def strings(value):
    if isinstance(value, dict):
        value = [value.get(name) for name in ("content", "text")]
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def words(text):
    return re.findall(r"\s*\S+", text)


def openai_usage(fault, tokens, input_name, output_name):
    reasoning = 900 if fault.startswith("<reasoning") else 0
    return {
        input_name: tokens[0],
        output_name: tokens[1] + (reasoning if fault == "<reasoning inside>" else 0),
        "total_tokens": sum(tokens) + reasoning,
        f"{input_name}_details": {"cached_tokens": tokens[0] - 1 if fault == "<cached>" else 0},
        f"{output_name}_details": {"reasoning_tokens": reasoning},
    }


def copies(choice, body):
    logprobs = LOGPROBS if (choice.get("delta") or choice.get("message") or {}).get("content") else None
    return [{**choice, "index": index, "logprobs": logprobs} for index in range(body.get("n", 1))]


def chat(body, fault, text, tokens):
    message = {"content": text}
    if fault in ARGUMENTS:
        function = {"name": "weather", "arguments": ARGUMENTS[fault]}
        message = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
        if fault == "<twin tools>":
            message["tool_calls"].append({**message["tool_calls"][0], "index": 1})
    elif fault == "<refusal>":
        message = {"content": None, "refusal": "No."}
    whole, events = completion(body["model"], message, *tokens), list(chunks(body["model"], text, *tokens))
    if fault in (*THINKING, "<thorough>"):
        delta = {"reasoning_content": THOUGHT}
        events.insert(1, {**events[0], "choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    elif fault in ENDINGS:
        whole["choices"][0]["finish_reason"] = events[-2]["choices"][0]["finish_reason"] = ENDINGS[fault]
    elif not text and fault != "<empty>":
        events.insert(1, {**events[0], "choices": [{"index": 0, "delta": message, "finish_reason": None}]})
    if fault in ARGUMENTS:
        whole["choices"][0]["finish_reason"] = events[-2]["choices"][0]["finish_reason"] = "tool_calls"
    if fault == "<name twice>":
        delta = {"tool_calls": [{"index": 0, "function": {"name": "weather", "arguments": " "}}]}
        events.insert(2, {**events[0], "choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    if fault == "<thorough>":
        whole["choices"] = copies(whole["choices"][0], body)
        events[:-1] = [
            {**one, "choices": [own]} for one in events[:-1] for own in copies(one["choices"][0], body)
        ]
    whole["usage"] = events[-1]["usage"] = openai_usage(fault, tokens, "prompt_tokens", "completion_tokens")
    return whole, events[:1], events[1:-2], events[-2:]


def completions(body, fault, text, tokens):
    head = {**completion(body["model"], {}, *tokens), "object": "text_completion"}
    head["usage"] = openai_usage(fault, tokens, "prompt_tokens", "completion_tokens")

    def piece(text, reason=None):
        return {**head, "usage": None, "choices": [{"index": 0, "text": text, "finish_reason": reason}]}

    reason = ENDINGS.get(fault, "stop")
    whole = {**piece(text, reason), "usage": head["usage"]}
    return (
        whole,
        [piece("")],
        [piece(word) for word in words(text)],
        [piece("", reason), {**head, "choices": []}],
    )


def responses(body, fault, text, tokens):
    part = {"type": "output_text", "text": text, "annotations": []}
    part = {"type": "refusal", "refusal": "No."} if fault == "<refusal>" else part
    item = {"type": "message", "id": "msg_1", "status": "completed", "role": "assistant", "content": [part]}
    if fault in ARGUMENTS:
        call = {"call_id": "call_1", "name": "weather", "arguments": ARGUMENTS[fault]}
        item = {"type": "function_call", "id": "fc_1", "status": "completed", **call}
    elif fault == "<thinks>":
        item = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": THOUGHT}]}
    preamble = {**item, "id": "msg_0", "content": [{**part, "text": PREAMBLE}]}
    whole = {
        "id": f"resp_{time.time_ns():x}",
        "object": "response",
        "created_at": int(time.time()),
        "model": body["model"],
        "status": "failed" if fault == "<error>" else "completed",
        "instructions": body.get("instructions"),
        "output": [preamble, item] if fault == "<preamble>" else [item] * (1 + (fault == "<twin tools>")),
        "usage": openai_usage(fault, tokens, "input_tokens", "output_tokens"),
    }
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    deltas = [{"type": "response.output_text.delta", **place, "delta": word} for word in words(text)]
    if fault in ARGUMENTS:
        deltas = [{"type": "response.function_call_arguments.delta", **place, "delta": ARGUMENTS[fault]}]
    elif fault == "<thinks>":
        deltas = [{"type": "response.reasoning_summary_text.delta", **place, "delta": THOUGHT}]
    opening = [
        {
            "type": "response.created",
            "response": {**whole, "status": "in_progress", "output": [], "usage": None},
        },
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
    ]
    ending = [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, opening, deltas, ending


def messages(body, fault, text, tokens):
    cached = tokens[0] - 1 if fault == "<cached>" else 0
    written = tokens[0] - 1 if fault == "<cache write>" else 0
    usage = {
        "input_tokens": tokens[0] - cached - written,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": cached,
        "output_tokens": tokens[1],
    }
    block, start = {"type": "text", "text": text}, {"type": "text", "text": ""}
    deltas = [{"type": "text_delta", "text": word} for word in words(text)]
    reason = {"<refusal>": "refusal", "<error>": "error"}.get(fault, "end_turn")
    if fault in ARGUMENTS:
        start = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
        block, reason = {**start, "input": {"city": "Oslo"}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": ARGUMENTS[fault]}]
    if fault == "<thinks>":
        start, deltas = (
            {"type": "thinking", "thinking": ""},
            [{"type": "thinking_delta", "thinking": THOUGHT}],
        )
    head = {"id": f"msg_{time.time_ns():x}", "type": "message", "role": "assistant", "model": body["model"]}
    opening = [
        {"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": start},
    ]
    ending = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": tokens[1]}},
        {"type": "message_stop"},
    ]
    whole = {**head, "content": [block], "stop_reason": reason, "usage": usage}
    return whole, opening, [{"type": "content_block_delta", "index": 0, "delta": d} for d in deltas], ending


FORMS = {"chat/completions": chat, "completions": completions, "responses": responses, "messages": messages}


def check_signatures(body, *, is_strict):
    history = json.dumps([body.get("messages"), body.get("input")])
    signers = set(re.findall(r"signed by ([\w-]+)", history))
    if signers - {body["model"]} or (is_strict and '"assistant"' in history and not signers):
        raise http_error(400, "This history has no valid signature.", "invalid_request_error")


def sign(whole, model):
    signature = f"signed by {model} {time.time_ns()}"
    if "choices" in whole:
        whole["choices"][0]["message"]["reasoning_content"] = signature
    elif "output" in whole:
        whole["output"].insert(
            0, {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature}
        )
    else:
        whole["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": signature})


class FaultyProvider(Provider):
    def __init__(self, seed=None):
        super().__init__(seed)
        self.requests = deque(maxlen=5000)
        self.asked, self.may_go_on = set(), asyncio.Event()

    def app(self):
        app = super().app()
        app.router.add_post("/v1/{api}", self.chat)
        app.router.add_get("/v1/responses/{id}", self.stored_response)
        app.router.add_get("/v1/responses/{id}/input_items", self.stored_input)
        app.router.add_delete("/requests", self.take_requests)
        app.router.add_post("/go-on", self.go_on)
        return app

    async def go_on(self, _):
        self.may_go_on.set()
        return web.Response()

    async def stored_response(self, request):
        """The answer to the latest request."""
        whole = responses(self.requests[-1], "", TEXT, (1, 1))[0]
        whole["id"] = request.match_info["id"]
        if "stream" not in request.query:
            return web.json_response(whole)
        event = json.dumps({"type": "response.completed", "response": whole})
        return web.Response(text=f"data: {event}\n\n", content_type="text/event-stream")

    async def stored_input(self, _):
        items = [
            {
                "role": item["role"],
                "content": [{"type": "input_text", "text": text} for text in strings(item)],
            }
            for item in self.requests[-1]["input"]
        ]
        return web.json_response({"object": "list", "data": items, "has_more": False})

    async def take_requests(self, _):
        taken, self.requests = list(self.requests), deque(maxlen=5000)
        return web.json_response(taken)

    async def chat(self, request):
        body = await request.json()
        self.requests.append(body)
        asked = strings(
            [body.get(name) for name in ("system", "instructions", "messages", "prompt", "input")]
        )
        answer, tokens_in, tokens_out = await self.reply(body["model"], asked)
        fault = answer if answer in FAULTS else ""
        if fault == "<policy>":
            raise http_error(
                400, "Your request was rejected as a result of our safety system.", "content_policy_violation"
            )
        if fault == "<busy>" or (fault == "<busy once>" and tuple(asked) not in self.asked):
            self.asked.add(tuple(asked))
            error = http_error(429, "Too many requests.")
            error.headers["retry-after"] = "2"
            raise error
        has_text = fault not in ("<empty>", "<cut>", "<thinks>", "<refusal>", *ARGUMENTS)
        text = (TEXT if has_text else "") if fault else answer
        form = FORMS[request.path.removeprefix("/v1/")]
        if fault == "<renamed>":
            body = {**body, "model": f"{body['model']}-snapshot-2"}
        whole, opening, content, ending = form(body, fault, text, (tokens_in, tokens_out))
        if fault in ("<signed>", "<strict>"):
            check_signatures(body, is_strict=fault == "<strict>")
            sign(whole, body["model"])
        if not body.get("stream"):
            return web.json_response(whole)

        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        unfinished = opening + content[:2]
        early = {"<dies>": opening, "<silent>": opening}
        early |= dict.fromkeys(("<drops>", "<stops>", "<stalls>"), unfinished)
        for event in early.get(fault, opening + content + ending):
            name = f"event: {event['type']}\n" if "type" in event else ""
            await response.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if fault == "<thinks on>" and event is content[0]:
                await self.may_go_on.wait()
                self.may_go_on.clear()
        if fault in ("<dies>", "<drops>"):
            await asyncio.sleep(0.05)
            request.transport.abort()
        elif fault in ("<silent>", "<stalls>"):
            await asyncio.sleep(60)
        elif form in (chat, completions) and fault != "<stops>":
            await response.write(b"data: [DONE]\n\n")
        return response


if __name__ == "__main__":
    main(FaultyProvider)
