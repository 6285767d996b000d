from litecanary.models.route import Route
from litecanary.models.version import ResolvedVersion, Version
from litecanary_gateway.protocols.request import Api, Request
from litecanary_gateway.serving import inspection
from litecanary_gateway.serving.attempt import Attempt

VERSION = Version.plain("support")
CHECKS = {"malformed": "enforce", "behaviour": "enforce"}
ROUTE = Route(alias="support", revision=1, baseline=ResolvedVersion(VERSION, ""), answer_checks=CHECKS)


def inspected(schema, text, meanwhile=lambda: None):
    wanted = {"type": "json_schema", "json_schema": {"schema": schema}}
    attempt = Attempt(Request(Api.CHAT, {"messages": [], "response_format": wanted}), VERSION)
    found = inspection.Inspection(attempt, ROUTE, inspection.copy_schemas(attempt.request))
    meanwhile()
    assert found.defect is None
    attempt.on_chunk({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}, whole=True)
    attempt.end()
    return found


def test_an_answer_is_held_to_the_schema_as_it_was_before_the_call():
    schema = {"type": ["string", "null"]}
    assert inspected(schema, "null", lambda: schema.update(type="string")).defect == ""
    assert inspected(schema, "null").defect == "bad_json"


def test_a_fault_of_ours_is_logged_without_text_and_finds_nothing(monkeypatch, caplog):
    def broken(expected, answer, **_):
        raise ValueError(answer.text)

    monkeypatch.setattr(inspection, "find_defect", broken)
    monkeypatch.setattr(inspection, "describe", broken)
    found = inspected({}, "private words")

    assert (found.defect, found.description()) == (None, None)
    assert "unexpected ValueError" in caplog.text
    assert "private words" not in caplog.text


def test_further_choices_do_not_excuse_a_missing_call():
    asked = {"messages": [], "tools": [{"name": "weather"}], "tool_choice": "required", "n": 2}
    attempt = Attempt(Request(Api.CHAT, asked), VERSION)
    choices = [{"index": n, "message": {"content": "weather()"}, "finish_reason": "stop"} for n in range(2)]
    attempt.on_chunk({"choices": choices}, whole=True)
    attempt.end()

    found = inspection.Inspection(attempt, ROUTE, inspection.copy_schemas(attempt.request))
    assert found.defect == "bad_tool_call"
