"""Reads an answer, whole or streamed, in any of the four APIs."""

from litecanary_gateway.protocols.anthropic_messages import MessagesAnswer
from litecanary_gateway.protocols.openai_chat import ChatAnswer
from litecanary_gateway.protocols.openai_responses import ResponsesAnswer
from litecanary_gateway.protocols.request import Api
from litecanary_gateway.protocols.response import Answer

READERS: dict[Api, type[Answer]] = {
    Api.CHAT: ChatAnswer,
    Api.COMPLETIONS: ChatAnswer,
    Api.RESPONSES: ResponsesAnswer,
    Api.MESSAGES: MessagesAnswer,
}
