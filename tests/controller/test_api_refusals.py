"""For every route and role, what is refused. A new use case gets its rows by being declared."""

import time

import msgspec
import pytest
from msgspec import inspect

from litecanary.services.tokens import revoke_token
from litecanary.services.use_cases import UseCase
from litecanary.store import keys
from tests.support.api import serving_api
from tests.support.controller_harness import ControllerHarness
from tests.support.controller_process import http
from tests.support.servers import redis_server

# Written out from the manual, not taken from the code.
ROLES = {
    "viewer": {"read"},
    "approver": {"read", "approve"},
    "release-manager": {"read", "release"},
    "evaluator": {"read", "release", "capture"},
    "on-call": {"read", "release"},
    "admin": {"read", "approve", "release", "capture", "administer"},
}
NEEDS = {
    "approve": {"approve", "waive"},
    "release": {"start", "steer", "pin", "publish", "trace"},
    "capture": {"read_capture", "erase_capture"},
    "administer": {"apply", "create_token", "list_tokens", "revoke_token", "expire_token"},
}
OTHER = "confidential"

every_route = pytest.mark.parametrize("route", UseCase.all(), ids=lambda route: route.name)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as redis, serving_api(redis.url) as api:
        harness = ControllerHarness(redis.url)
        harness.apply(aliases={"support": {}, OTHER: {}})
        api.store.redis.call("DEL", keys.LEADER)  # no command then waits for a reply
        yield api


def example(kind, alias):
    """The least that fits a type."""
    if isinstance(kind, inspect.StructType):
        return {
            field.encode_name: alias if field.name == "alias" else example(field.type, alias)
            for field in kind.fields
            if field.required or field.name == "alias"
        }
    if isinstance(kind, inspect.UnionType):
        return example(kind.types[0], alias)
    if isinstance(kind, inspect.EnumType):
        return next(iter(kind.cls))
    if isinstance(kind, inspect.LiteralType):
        return kind.values[0]
    plain = {inspect.IntType: 1, inspect.FloatType: 1.0, inspect.BoolType: False, inspect.DictType: {}}
    return [] if isinstance(kind, inspect.CollectionType) else plain.get(type(kind), "abcd")


def body_for(route, alias):
    return example(inspect.type_info(route.arguments), alias)


def test_the_routes_that_change_something_need_the_permission_that_the_manual_gives():
    declared = {route.name: route.permission for route in UseCase.all()}
    assert len(declared) == len(UseCase.all()), "two use cases have one name"
    for permission, names in NEEDS.items():
        assert {declared[name] for name in names} == {permission}


@every_route
@pytest.mark.parametrize("role", ROLES)
def test_a_role_is_refused_exactly_the_routes_that_it_lacks(api, role, route):
    reply = api.post(api.token("dana", role), route.name, no_such_field=1)  # so that nothing is run
    expected = (400, "invalid") if route.permission in ROLES[role] else (403, "forbidden")
    assert (reply.status_code, reply.json()["error"]) == expected


@every_route
def test_no_route_answers_without_a_live_token(api, route):
    revoked, expired = api.token("gone", "admin"), api.token("late", "admin", expires_at=time.time() + 0.05)
    revoke_token(api.store, "gone")
    stored_hash = next(iter(api.store.redis.hash(keys.TOKENS)))
    time.sleep(0.05)
    for token in ("", "lct_" + "0" * 64, revoked, expired, stored_hash):
        assert api.post(token, route.name, **body_for(route, "support")).status_code == 401


@every_route
def test_a_limited_token_is_refused_other_aliases_whether_or_not_they_exist(api, route):
    token = api.token("team", "admin", "support")
    real, made_up = (api.post(token, route.name, **body_for(route, name)) for name in (OTHER, "made-up"))

    assert real.text == made_up.text and OTHER not in real.text
    if OTHER in str(body_for(route, OTHER)) or not route.filters:
        assert real.status_code == 403


@every_route
def test_a_call_on_a_tokens_own_alias_names_no_other(api, route):
    reply = api.post(api.token("team", "admin", "support"), route.name, **body_for(route, "support"))

    assert reply.status_code != 500 and OTHER not in reply.text
    if reply.status_code == 200:
        msgspec.json.decode(reply.content, type=route.result)  # as the client does


def test_the_description_has_every_route_with_its_roles(api):
    description = http.get(f"{api.url}/api/v1/openapi.json").json()
    roles = {path: set(item["post"]["x-roles"]) for path, item in description["paths"].items()}

    assert roles == {
        route.path: {role for role, granted in ROLES.items() if route.permission in granted}
        for route in UseCase.all()
    }
