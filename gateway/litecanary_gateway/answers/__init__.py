"""Reads an answer, whole or streamed, in any of the four APIs."""

from litecanary_gateway.answers.answer import Answer
from litecanary_gateway.answers.chat import ChatAnswer
from litecanary_gateway.answers.messages import MessagesAnswer
from litecanary_gateway.answers.responses import ResponsesAnswer
from litecanary_gateway.requests import Api

READERS: dict[Api, type[Answer]] = {
    Api.CHAT: ChatAnswer,
    Api.COMPLETIONS: ChatAnswer,
    Api.RESPONSES: ResponsesAnswer,
    Api.MESSAGES: MessagesAnswer,
}
