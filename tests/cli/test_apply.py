import pytest

from litecanary.store import connect

FILE = """
versions:
  terse:
    model: support
    prompt: {mode: append, text: Be brief. Danke schön.}
aliases:
  support:
    require_gate: true
    policy: {min_stage_time: 10m, checks: {cost: off}}
"""


@pytest.fixture
def apply(cli, redis_url, tmp_path):
    def run(text, code=0, encoding="utf-8"):
        path = tmp_path / "releases.yaml"
        path.write_bytes(text.encode(encoding))
        return cli("apply", path, code=code)

    return run


def test_applying_again_changes_nothing_however_the_file_was_saved(apply):
    assert apply(FILE) == "version terse registered\nalias support configured\n"

    assert apply(FILE.replace("\n", "\r\n"), encoding="utf-8-sig") == "nothing to change\n"
    assert apply(FILE, encoding="utf-16") == "nothing to change\n"
    settings = connect().alias_settings("support")
    assert settings.require_gate
    assert settings.policy == {"min_stage_time": 600, "checks": {"cost": {"mode": "off"}}}


def test_changing_a_registered_version_is_refused_and_nothing_else_is_applied(apply):
    apply(FILE)

    said = apply(FILE.replace("brief", "long").replace("true", "false"), code=2)

    assert "terse is already registered with other content" in said
    assert connect().alias_settings("support").require_gate


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither `versions` nor `aliases`"),
        ("versions: {a: {model: m, prompt: Be brief}}", "versions.a.prompt: write {mode"),
        ("versions: {a: {model: m, params: {api_key: sk-1}}}", "api_key belongs to"),
        ("versions: {a: {model: m, params: {temperature: '0,2'}}}", "temperature should be a number"),
        ("versions: {a: {model: m}, a: {model: n}}", "'a' is given twice"),
        ("aliases: {a: {policy: {checks: {eror: off}}}}", "aliases.a.policy.checks.eror: unknown key"),
        ("aliases:\n\ta: {}", "line 2"),
        ("aliases: 2024-13-45", "month must be"),
    ],
)
def test_a_bad_file_gets_one_line(apply, text, cause):
    (line,) = apply(text, code=2).splitlines()

    assert cause in line


def test_leaving_out_the_gate_does_not_switch_it_off(apply):
    apply(FILE)

    apply("aliases: {support: {policy: {min_stage_time: 1m}}}")

    settings = connect().alias_settings("support")
    assert (settings.require_gate, settings.policy) == (True, {"min_stage_time": 60})


def test_token_ids_may_be_written_as_numbers(apply):
    apply("versions: {a: {model: m, params: {logit_bias: {50256: -100}}}}")

    assert connect().version("a").params == {"logit_bias": {"50256": -100}}
