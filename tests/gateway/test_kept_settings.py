"""What a candidate keeps of its baseline, as the provider gets it."""

import pytest

from litecanary.common.serialization import encode
from litecanary.lifecycle.resolution import resolve_name
from litecanary.models.version import Prompt, Version
from litecanary.store import keys

HI = [{"role": "user", "content": "Hi"}]


def sent(stack, alias="tuned", path="/v1/chat/completions", version=None, **body):
    headers = {"x-litecanary-version": version} if version else {}
    reply = stack.http.post(path, json={"model": alias, **(body or {"messages": HI})}, headers=headers)
    assert reply.status_code == 200, reply.text
    (request,) = stack.provider_requests()
    return request, reply.headers


def resolved(control, name, alias="tuned", baseline=None, registered=None):
    baseline, models = baseline or Version.plain(alias), control.catalog().models
    return resolve_name(name, registered=registered, alias=alias, baseline=baseline, entry_of=models.get)


def test_the_entrys_parameters_reach_the_candidate_and_a_request_still_overrides_them(stack, control):
    control.start(resolved(control, "support-v2"), alias="tuned")

    plain, _ = sent(stack)
    own, _ = sent(stack, messages=HI, temperature=0.7)

    assert (plain["model"], plain["temperature"], plain["max_tokens"]) == ("support-v2", 0, 300)
    assert (own["model"], own["temperature"], own["max_tokens"]) == ("support-v2", 0.7, 300)


@pytest.mark.parametrize("model", ["tuned", "support-v2"])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/chat/completions", {"messages": HI}),
        ("/v1/responses", {"input": "Hi"}),
        ("/v1/messages", {"messages": HI, "max_tokens": 9}),
    ],
)
def test_null_drops_one(stack, control, model, path, body):
    version = Version(name="warm", model=model, params={"temperature": None})
    control.start(resolved(control, "warm", registered=version), alias="tuned")

    request, headers = sent(stack, path=path, **body)

    assert (headers["x-litecanary-version"], "temperature" in request) == ("warm", False)


def test_the_version_header_resolves_a_name_as_start_does(stack, control):
    terse = Version(name="tuned-terse", model="tuned", prompt=Prompt("append", "Be terse."))
    stack.redis.call("HSET", keys.VERSIONS, terse.name, encode(terse))
    control.start(terse, alias="tuned")
    control.promote()

    request, headers = sent(stack, version="support-v2")

    assert request["messages"][0] == {"role": "system", "content": "Be terse."}
    assert (request["model"], request["temperature"]) == ("support-v2", 0)
    assert (
        headers["x-litecanary-version-hash"]
        == control.arm(resolved(control, "support-v2", baseline=terse)).hash
    )
    assert sent(stack, version="tuned")[0]["messages"] == HI


def test_the_catalog_has_what_release_prints_and_nothing_that_litellm_added(stack, control):
    (deployment,) = control.catalog().models["tuned"].config

    assert deployment.params == {
        "model": "openai/tuned",
        "api_base": stack.provider.api_base,
        "temperature": 0,
        "max_tokens": 300,
        "rpm": 6000,
    }
    assert (deployment.info, deployment.withheld) == ({}, ["api_key"])
