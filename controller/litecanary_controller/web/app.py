"""The routes other than the API, with their access rules: /healthz, /metrics and the status page."""

from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus

import structlog
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from litecanary.errors import Forbidden, StoreError, Unauthenticated
from litecanary.services.tokens import authenticate, has_limited_token
from litecanary.store import Store
from litecanary_controller.web.api import token_in
from litecanary_controller.web.page.rendering import render

LOGIN = {"WWW-Authenticate": 'Basic realm="litecanary: any user name, and a token as the password"'}

log = structlog.get_logger()


View = Callable[[Mapping[str, str]], Response]  # given the query


def redis_unavailable(error: StoreError) -> Response:
    return HTMLResponse(
        render("error.html", cause=str(error), is_outage=True), HTTPStatus.SERVICE_UNAVAILABLE
    )


def probe_route(path: str, probe: Callable[[], Response]) -> Route:
    async def endpoint(request: Request) -> Response:  # waits for no thread, however busy they are
        return probe()

    return Route(path, endpoint)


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
            static = views_of(store)[path]
            return _route(path, lambda request: static)
        return _route(path, partial(view_for, path))

    return [route(path) for path in views_of(store)]


def _route(path: str, view_for: Callable[[Request], View]) -> Route:
    def endpoint(request: Request) -> Response:
        try:
            return view_for(request)({name: text for name, text in request.query_params.items() if text})
        except Unauthenticated as error:
            return PlainTextResponse(f"{error}\n", HTTPStatus.UNAUTHORIZED, LOGIN)
        except Forbidden as error:
            return PlainTextResponse(f"{error}\n", HTTPStatus.FORBIDDEN)
        except StoreError as error:
            return PlainTextResponse(f"{error}\n", HTTPStatus.SERVICE_UNAVAILABLE)
        except Exception:
            log.exception("could not answer a request", path=path)
            return PlainTextResponse("see the controller's log\n", HTTPStatus.INTERNAL_SERVER_ERROR)

    return Route(path, endpoint)
