"""The HTTP API on a thread of this process."""

from contextlib import contextmanager

from litecanary.models.access import Role
from litecanary.models.actor import Actor
from litecanary.services.tokens import create_token
from litecanary.store import connect
from litecanary_cli.local.processes import free_port
from litecanary_controller.web.api import api_routes
from litecanary_controller.web.app import page_routes
from litecanary_controller.web.page.views import page_views
from litecanary_controller.web.server import listening
from tests.support.controller_process import http


class Api:
    def __init__(self, store, url):
        self.store, self.url = store, url

    def token(self, name, role, *aliases, **terms):
        admin = Actor("root", verified=True)
        return create_token(self.store, admin, name, Role(role), list(aliases) or None, **terms).secret

    def post(self, token, route, **body):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return http.post(f"{self.url}/api/v1/{route}", json=body, headers=headers)


def use_token(monkeypatch, url, token):
    """From here on, the CLI and the client know no Redis."""
    monkeypatch.delenv("LITECANARY_REDIS_URL", raising=False)
    for name, value in {"LITECANARY_URL": url, "LITECANARY_TOKEN": token, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)


@contextmanager
def serving_api(redis_url):
    store, port = connect(redis_url), free_port()
    with listening("127.0.0.1", port, [*page_routes(store, page_views), *api_routes(store)]):
        yield Api(store, f"http://127.0.0.1:{port}")
