from types import SimpleNamespace

import litellm
from litellm.integrations.custom_guardrail import CustomGuardrail

from litecanary_gateway.litellm_adapter.message_logging import may_keep_text
from litecanary_gateway.protocols.request import Api, Request


def request(**of_the_key):
    logging = SimpleNamespace(model_call_details={}, standard_callback_dynamic_params=of_the_key)
    return Request(Api.CHAT, {"litellm_logging_obj": logging, "metadata": {}})


def test_a_keys_own_setting_holds():
    assert may_keep_text(request()) and not may_keep_text(request(turn_off_message_logging="true"))


def test_no_caller_overrules_the_operators_setting(monkeypatch):
    monkeypatch.setattr(litellm, "turn_off_message_logging", True)
    assert not may_keep_text(request(turn_off_message_logging=False))


def test_nothing_is_kept_where_a_guardrail_masks_only_the_logs(monkeypatch):
    monkeypatch.setattr(litellm, "callbacks", [CustomGuardrail("mask", event_hook="logging_only")])
    assert not may_keep_text(request())
