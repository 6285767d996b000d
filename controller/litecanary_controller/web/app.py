"""The routes other than the API, with their access rules: /healthz, /metrics and the status page."""

from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import structlog
from starlette import responses
from starlette.requests import Request
from starlette.routing import Route

from litecanary.errors import Forbidden, StoreError, Unauthenticated
from litecanary.services.tokens import authenticate, has_limited_token
from litecanary.store import Store
from litecanary_controller.web.api import token_in
from litecanary_controller.web.page.rendering import render

LOGIN = {"WWW-Authenticate": 'Basic realm="litecanary: any user name, and a token as the password"'}

log = structlog.get_logger()


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


View = Callable[[Mapping[str, str]], Response]  # given the query


def html(text: str, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(text.encode(), "text/html; charset=utf-8", status)


def redis_unavailable(error: StoreError) -> Response:
    return html(render("error.html", cause=str(error), is_outage=True), HTTPStatus.SERVICE_UNAVAILABLE)


def probe_route(path: str, probe: Callable[[], Response]) -> Route:
    async def endpoint(request: Request) -> responses.Response:  # waits for no thread, however busy they are
        return _sent(probe())

    return Route(path, endpoint)


def view_route(path: str, view: View) -> Route:
    return _route(path, lambda request: view)


def metrics_route(store: Store, view: View, private: bool) -> Route:
    def permitted(request: Request) -> View:
        if private and authenticate(store, token_in(request, basic=True)).aliases is not None:
            raise Forbidden("/metrics concerns every alias, and this token is limited to some")
        return view

    return _route("/metrics", permitted)


def page_routes(store: Store, views_of: Callable[[Store], Mapping[str, View]]) -> list[Route]:
    """Open to all until some token is limited to aliases: its holder could read the others here."""

    def visible(request: Request) -> Store:
        if not has_limited_token(store):
            return store
        return store.seen_by(authenticate(store, token_in(request, basic=True)))

    def view_for(path: str, request: Request) -> View:
        try:
            return views_of(visible(request))[path]
        except StoreError as error:
            page = redis_unavailable(error)
            return lambda query: page

    def route(path: str) -> Route:
        if path.endswith((".css", ".js", ".svg")):
            return view_route(path, views_of(store)[path])
        return _route(path, partial(view_for, path))

    return [route(path) for path in views_of(store)]


def _route(path: str, view_for: Callable[[Request], View]) -> Route:
    def endpoint(request: Request) -> responses.Response:
        try:
            return _sent(
                view_for(request)({name: text for name, text in request.query_params.items() if text})
            )
        except Unauthenticated as error:
            return responses.PlainTextResponse(f"{error}\n", HTTPStatus.UNAUTHORIZED, LOGIN)
        except Forbidden as error:
            return responses.PlainTextResponse(f"{error}\n", HTTPStatus.FORBIDDEN)
        except StoreError as error:
            return responses.PlainTextResponse(f"{error}\n", HTTPStatus.SERVICE_UNAVAILABLE)
        except Exception:
            log.exception("could not answer a request", path=path)
            return responses.PlainTextResponse("see the controller's log\n", HTTPStatus.INTERNAL_SERVER_ERROR)

    return Route(path, endpoint)


def _sent(response: Response) -> responses.Response:
    return responses.Response(response.body, response.status, {"Content-Type": response.content_type})
