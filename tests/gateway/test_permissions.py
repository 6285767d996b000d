"""A version gets a request only where the caller's credentials, tags, region, team and budget allow."""

import openai
import pytest
import yaml

from litecanary.config.base import overlay
from litecanary.models.capture import Capture
from litecanary.models.version import Prompt, Version
from litecanary.store import capture
from tests.support.gateway_stack import deployment, gateway_stack
from tests.support.sdk_clients import APIS, ask
from tests.support.servers import eventually

FREE = {"input_cost_per_token": 0, "output_cost_per_token": 0}
EVERYWHERE = {"region_name": "eu", "tags": ["eu", "us"]}
MODELS = {
    "support": EVERYWHERE,
    "support-v2": EVERYWHERE,
    "judge": EVERYWHERE,
    "us-only": {"region_name": "us", "tags": ["us"]},
    "red-only": {},
    "free": FREE,
    "guarded": {"guardrails": ["no-passwords", "mask-names"]},
    "moderated": {"guardrails": ["asks-model"]},
    "moderator": {},
    "with-prompt": {"model": "dotprompt/openai/with-prompt", "prompt_id": "formal"},
    "with-prompt-v2": {"model": "dotprompt/openai/with-prompt-v2", "prompt_id": "casual"},
}
EXTENSIONS = "tests.support.litellm_extensions"
JUDGE = {"model": "judge", "rubric": "The answer is polite.", "sample_rate": 1}
SHADOW = {"weight": 0.0, "shadow": True, "policy": {"shadow": {"sample_rate": 1}}}
IN_EU = {"extra_headers": {"x-litellm-tags": "eu"}}


def config(folder, api_base):
    entries = [deployment(name, api_base, **own) for name, own in MODELS.items()]
    next(entry for entry in entries if entry["model_name"] == "red-only")["model_info"] = {"team_id": "red"}
    for name, model in (("formal", "with-prompt"), ("casual", "with-prompt-v2")):
        (folder / f"{name}.prompt").write_text(f"---\nmodel: openai/{model}\n---\nSystem: Be {name}.")
    prompts = {
        name: {"prompt_integration": "dotprompt", "dotprompt_content": f"System: Be {name} to {{{{who}}}}."}
        for name in ("curt", "warm")
    }
    guardrails = {
        "no-passwords": ("NoPasswords", ["pre_call", "post_call"]),
        "asks-model": ("AsksModel", ["pre_call", "post_call"]),
        "mask-names": ("MaskNames", "pre_call"),
    }
    return {
        "model_list": entries,
        "litellm_settings": {
            "callbacks": ["litecanary_gateway.plugin", f"{EXTENSIONS}.charges"],
            "enable_model_config_credential_overrides": True,
            "global_prompt_directory": str(folder),
        },
        "router_settings": {"enable_tag_filtering": True, "enable_pre_call_checks": True},
        "general_settings": {
            "custom_auth": f"{EXTENSIONS}.key_check",
            "allow_client_side_credentials": True,
            "forward_client_headers_to_llm_api": True,
        },
        "credential_list": [
            {
                "credential_name": "team-account",
                "credential_values": {"api_key": "the team's"},
                "credential_info": {},
            }
        ],
        "prompts": [
            {"prompt_id": name, "litellm_params": {"prompt_id": name, **own}} for name, own in prompts.items()
        ],
        "guardrails": [
            {"guardrail_name": name, "litellm_params": {"guardrail": f"{EXTENSIONS}.{kind}", "mode": mode}}
            for name, (kind, mode) in guardrails.items()
        ],
    }


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("permissions")
    with gateway_stack(folder, start=False) as stack:
        base = yaml.safe_load(stack.config.read_text())
        stack.config.write_text(yaml.safe_dump(overlay(base, config(folder, stack.provider.api_base))))
        stack.start()
        stack.provider.script({name: {"answer": f"This is {name}."} for name in MODELS})
        yield stack


def called(stack):
    return [sent["model"] for sent in stack.provider_requests()]


def promote(control):
    return control.change(
        previous=[control.route.baseline], baseline=control.route.candidate, candidate=None, weight=0.0
    )


CREDENTIALS = {
    "api_key": {"extra_body": {"api_key": "mine"}},
    "team": {"key": "sk-own-account"},
    "header in the body": {"extra_body": {"extra_headers": {"Authorization": "Bearer mine"}}},
    "forwarded header": {"extra_headers": {"x-upstream-token": "mine"}},
    "query in the body": {"extra_body": {"extra_query": {"api-key": "mine"}}},
    "identity proxy": {"extra_body": {"extra_headers": {"Cf-Access-Jwt-Assertion": "mine"}}},
    "aws": {"extra_body": {"aws_secret_access_key": "mine"}},
    "azure": {"extra_body": {"azure_ad_token": "mine"}},
    "nested": {"extra_body": {"extra_body": {"access_token": "mine"}}},
}


@pytest.mark.parametrize("options", CREDENTIALS.values(), ids=CREDENTIALS)
def test_a_callers_credentials_stay_on_the_aliass_own_entry_in_every_phase(stack, control, options):
    control.start(**SHADOW)
    ask(stack, **options)
    control.change(weight=1.0, shadow=False)
    ask(stack, **options)
    promote(control)
    ask(stack, **options)
    control.start("us-only", baseline="support-v2", policy={"judge": JUDGE})
    stack.provider.script({"support": {"error_rate": 1}})
    with pytest.raises(openai.InternalServerError):
        ask(stack, **options)

    assert [(row.rollout, row.left_out) for row in control.take(4)] == [("", "own_credentials")] * 4
    assert called(stack) == ["support"] * 4


def test_ordinary_headers_and_parameters_are_no_credentials(stack, control):
    control.start()
    headers = {"x-idempotency-key": "1", "x-request-id": "2", "anthropic-beta": "token-efficient-tools"}
    reply = ask(
        stack, extra_headers=headers, prompt_cache_key="a", max_tokens=9, extra_query={"api-version": "1"}
    )

    assert (reply.version, control.outcome().left_out) == ("support-v2", "")


def test_a_caller_with_credentials_keeps_a_prompt_that_was_promoted_on_its_entry(stack, control):
    control.start(baseline=Version(name="terse", model="support", prompt=Prompt("append", "Be terse.")))
    promote(control)

    assert ask(stack, **CREDENTIALS["api_key"]).version == "terse"
    control.outcome()


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize(
    ("candidate", "kept", "let_in"),
    [
        ("us-only", IN_EU, {"extra_headers": {"x-litellm-tags": "us"}}),
        ("us-only", {"key": "sk-eu"}, {}),
        ("red-only", {"key": "sk-app"}, {"key": "sk-red-team"}),
    ],
    ids=["tags", "region", "team"],
)
def test_a_caller_that_the_candidate_is_closed_to_keeps_its_service(
    stack, control, api, candidate, kept, let_in
):
    control.start(candidate)
    answers = [ask(stack, api, **options).version for options in (kept, let_in)]
    promote(control)
    answers += [ask(stack, api, **options).version for options in (kept, let_in)]

    assert answers == called(stack) == ["support", candidate] * 2
    rows = control.take(4)
    assert [(row.left_out, row.failure) for row in rows] == [("not_allowed", ""), ("", "")] * 2
    assert [bool(row.rollout) for row in rows] == [False, True, False, False]


def test_a_spent_budget_stays_on_a_free_alias_and_off_its_paid_version(stack, control):
    control.start(alias="free")
    keys = ("sk-spent", "sk-team-spent", "sk-solvent")
    answers = [ask(stack, model="free", key=key).version for key in keys]
    promote(control)
    answers += [ask(stack, model="free", key=key).version for key in keys]

    assert answers == ["free", "free", "support-v2"] * 2
    assert [row.left_out for row in control.take(6)] == ["over_budget", "over_budget", ""] * 2


@pytest.mark.parametrize("api", APIS)
def test_the_guardrails_of_the_candidates_entry_run_on_every_api(stack, control, api):
    control.start("guarded")
    ask(stack, api, question="I am Ann.")
    (sent,) = stack.provider_requests()
    assert (sent["model"], "I am [name]." in str(sent), "Ann" in str(sent)) == ("guarded", True, False)

    stack.provider.script({"guarded": {"answer": "It is hunter2."}})
    with pytest.raises(Exception, match="that is a password"):
        ask(stack, api)
    stack.provider.script({"guarded": {"answer": "Fine."}})
    control.take(2)


@pytest.mark.parametrize("api", ["chat", "completions"])
@pytest.mark.parametrize(("fails", "failure"), [("moderator", ""), ("moderated", "provider_error")])
def test_the_answer_of_a_guardrails_own_model_is_not_taken_for_the_candidates(
    stack, control, api, fails, failure
):
    control.start("moderated")
    stack.provider.script({fails: {"answer": "<error>"}})
    ask(stack, api)

    assert "moderator" in called(stack)
    assert control.outcome().failure == failure


def test_a_guardrail_of_the_candidate_blocks_a_request_before_it_is_sent(stack, control):
    control.start("guarded")
    with pytest.raises(Exception, match="that is a password"):
        ask(stack, "messages", question="Is it hunter2?")

    assert not called(stack)
    assert control.outcome().refused


def test_the_capture_holds_no_text_that_a_guardrail_masks_and_no_caller_with_credentials(stack, control):
    control.start(baseline="guarded", weight=0.0, capture=Capture())
    ask(stack, question="I am Ann.")
    control.start(weight=0.0, capture=Capture())
    ask(stack, question="I pay for myself.", extra_body={"api_key": "my own"})
    ask(stack, question="I am Ann.", extra_body={"guardrails": ["mask-names"]})

    kept = eventually(lambda: list(capture.newest_requests(stack.redis, "support", Capture())))
    assert [request.body["messages"][-1]["content"] for request in kept] == ["I am [name]."]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("versions", [("support-v2", "guarded"), ("guarded", "support")])
def test_the_judge_gets_no_text_that_a_guardrail_of_the_baseline_or_the_answering_version_masks(
    stack, control, api, versions
):
    control.start(versions[0], baseline=versions[1], policy={"judge": JUDGE})
    stack.provider.script({"judge": {"answer": "Verdict: PASS"}})
    ask(stack, api, question="I am Ann.")

    control.take(2, "calls")  # the answer, and a known-bad one
    judged = [str(body) for body in stack.provider_requests() if body["model"] == "judge"]
    assert len(judged) == 2
    assert all("I am [name]." in text and "Ann" not in text for text in judged)


def test_the_judge_gets_no_text_that_a_guardrail_of_the_baseline_blocks(stack, control):
    control.start(baseline="guarded", policy={"judge": JUDGE})
    ask(stack, question="It is hunter2.")

    (call,) = control.take(1, "calls")
    assert call.result == "failed"
    assert called(stack) == ["support-v2"]


def test_a_shadow_copy_and_a_rescue_pass_their_own_entrys_guardrails(stack, control):
    control.start("guarded", **SHADOW)
    ask(stack, "responses", question="I am Ann.")
    control.take(1, "pairs")
    control.start(baseline="guarded")
    stack.provider.script({"support-v2": {"error_rate": 1}})
    ask(stack, "responses", question="I am Ann.")

    sent = [(body["model"], "Ann" in str(body)) for body in stack.provider_requests()]
    assert sent == [("support", True), ("guarded", False), ("support-v2", True), ("guarded", False)]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    ("candidate", "caller"), [("support-v2", IN_EU), ("support-v2", {}), ("red-only", {"key": "sk-red-team"})]
)
def test_the_judge_and_the_shadow_work_under_the_callers_tags_and_team(
    stack, control, api, candidate, caller
):
    control.start(candidate, **SHADOW | {"policy": {"shadow": {"sample_rate": 1}, "judge": JUDGE}})
    stack.provider.script({"judge": {"answer": "Verdict: PASS"}})
    ask(stack, api, **caller)

    (pair,) = control.take(1, "pairs")
    assert (pair.failed, pair.score) == ((False, False), (1.0, 1.0))


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_team_pays_for_its_request_and_not_for_the_copy(stack, control, api):
    def charged():
        return stack.http.get("/test/charged-teams").json()

    control.start("red-only", **SHADOW)
    control.rest()
    before = len(charged())
    ask(stack, api, key="sk-red-team")
    control.take(1, "pairs")

    eventually(lambda: len(charged()) == before + 2, 5)
    assert sorted(charged()[before:], key=str) == [None, "red"]


def test_a_judge_that_the_callers_tags_rule_out_never_sees_its_text(stack, control):
    control.start(policy={"judge": JUDGE | {"model": "us-only"}})
    ask(stack, **IN_EU)

    assert control.take(1, "calls")[0].result == "failed"
    assert called(stack) == ["support-v2"]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_versions_stored_prompt_replaces_the_applications(stack, control, api):
    control.start(Version(name="v2", model="support-v2", params={"prompt_id": "warm"}))
    options = {"extra_body": {"prompt_id": "curt", "prompt_variables": {"who": "Bo"}}}
    ask(stack, api, **options)
    stack.provider.script({"support-v2": {"error_rate": 1}})
    ask(stack, api, **options)

    served, _, rescue = map(str, stack.provider_requests())
    assert (served.count("Be warm to Bo."), "curt" in served, "my order" in served) == (1, False, True)
    assert (rescue.count("Be curt to Bo."), "warm" in rescue) == (1, False)


def test_an_admin_cannot_send_credentials_to_a_named_version_on_another_entry(stack):
    with pytest.raises(openai.BadRequestError, match="another entry"):
        ask(stack, extra_headers={"x-litecanary-version": "support-v2"}, **CREDENTIALS["api_key"])

    assert not called(stack)


@pytest.mark.parametrize("options", [{}, {"extra_body": {"prompt_id": "curt"}}])
def test_an_entry_with_a_stored_prompt_gets_that_alone_and_nothing_of_ours(stack, control, options):
    control.start("with-prompt-v2", alias="with-prompt")
    ask(stack, model="with-prompt", **options)

    (sent,) = stack.provider_requests()
    assert [message["content"] for message in sent["messages"]] == ["Be casual.", "Where is my order?"]
    assert sent.keys() - {"stream"} == {"model", "messages"}
