import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from litecanary.models.alias import AliasState
from litecanary.models.fleet import Fleet, Worker
from litecanary.models.version import Catalog, ModelEntry
from litecanary.reporting import diagnostics
from litecanary.reporting.diagnostics import Server
from litecanary.services.doctor import examine
from litecanary.store import connect
from tests.support.cli_process import litecanary
from tests.support.controller_harness import ControllerHarness, entry
from tests.support.servers import redis_server

NOW = datetime(2030, 6, 1, tzinfo=UTC).timestamp()
SOUND = {"redis_version": "8.0.1", "aof_enabled": 1, "used_memory": 50, "maxmemory": 100}


def troubles(findings):
    return [(finding.level, finding.topic) for finding in findings if finding.level != "ok"]


def test_a_sound_system_passes(tmp_path, monkeypatch):
    with redis_server(tmp_path, "--appendonly", "yes") as redis:
        monkeypatch.setenv("LITECANARY_REDIS_URL", redis.url)
        ControllerHarness(redis.url).step()
        findings = json.loads(litecanary("doctor", "--json"))
    assert {finding["level"] for finding in findings} == {"ok"}
    assert {"persistence", "controller", "workers", "models"} <= {finding["topic"] for finding in findings}


def test_a_bare_redis_has_faults(tmp_path, monkeypatch):
    with redis_server(tmp_path, "--maxmemory-policy", "allkeys-lru") as redis:
        monkeypatch.setenv("LITECANARY_REDIS_URL", redis.url)
        lines = litecanary("doctor", code=1).splitlines()
    faults = [line.split()[1] for line in lines if line.startswith("fault")]
    assert faults == ["persistence", "memory", "controller", "workers"]


def test_no_password_is_printed(tmp_path, monkeypatch):
    with redis_server(tmp_path, "--requirepass", "s3cret-right") as redis:
        printed = ""
        for password in ("s3cret-right", "s3cret-wrong"):
            monkeypatch.setenv("LITECANARY_REDIS_URL", f"redis://:{password}@127.0.0.1:{redis.port}")
            printed += litecanary("doctor", code=1)
    printed += litecanary("doctor", code=1)
    assert "invalid username-password" in printed and "refused" in printed
    assert "s3cret" not in printed


@pytest.mark.parametrize(
    "options",
    [
        ("--rename-command", "CONFIG", ""),
        ("--rename-command", "INFO", ""),
        ("--user", "default", "on", "nopass", "~*", "+@all", "-config", "-info", "-time"),
    ],
)
def test_a_redis_that_will_not_tell_is_a_warning(tmp_path, options):
    with redis_server(tmp_path, *options) as redis:
        ControllerHarness(redis.url).step()
        assert troubles(examine(connect(redis.url))) == [("warning", "persistence")]


def test_an_owed_evaluation_and_a_stale_config_are_warnings(real_harness):
    real_harness.command("pin", version="support-v3", reason="outage")
    real_harness.worker.report()
    assert troubles(examine(real_harness.store))[-2:] == [("warning", "aliases"), ("warning", "owed")]


@pytest.mark.parametrize(
    ("info", "snapshots", "clock", "expected"),
    [
        ({}, "", 1.5, []),
        ({}, "", -30, [("warning", "clock")]),
        ({"redis_version": "6.2.14"}, "", 0, [("fault", "redis")]),
        ({"redis_version": "10.0.0"}, "", 0, []),
        ({"role": "slave"}, "", 0, [("fault", "redis")]),
        ({"aof_last_write_status": "err"}, "", 0, [("fault", "persistence")]),
        ({"aof_enabled": 0}, "3600 1", 0, [("warning", "persistence")]),
        ({"aof_enabled": 0, "connected_slaves": 1}, "", 0, [("warning", "persistence")]),
        ({"used_memory": 95}, "", 0, [("warning", "memory")]),
        ({"used_memory": 101}, "", 0, [("fault", "memory")]),
    ],
)
def test_redis_findings(info, snapshots, clock, expected):
    assert troubles(diagnostics.of_redis(Server(SOUND | info, snapshots, clock, None))) == expected


@pytest.mark.parametrize(
    ("name", "model", "expected"),
    [
        ("support", entry("gpt-4o-2024-08-06", retires="2030-08-01"), []),
        ("support", entry("translatest"), []),
        ("support", entry("local", price=0.0), []),
        ("vectors", entry("embedder", price=None, mode="embedding"), []),
        ("support", entry("local", price=None), [("warning", "prices")]),
        ("support", entry("claude-3-5-sonnet-latest"), [("warning", "models")]),
        (
            "support",
            ModelEntry(deployments=[{"model": "ollama/llama3:latest"}], mode=""),
            [("warning", "models")],
        ),
        ("support", entry("old", retires="2030-06-20"), [("warning", "models")]),
        ("support", entry("old", retires="2030-05-31"), [("fault", "models")]),
        ("unused", entry("old", retires="2030-05-31"), [("warning", "models")]),
    ],
)
def test_model_findings(name, model, expected):
    findings = diagnostics.of_models(
        Fleet([], [Catalog(models={name: model})]), [AliasState.new("support")], NOW
    )
    assert troubles(findings) == expected
    assert not expected or name in findings[0].text


@pytest.mark.parametrize(("age", "expected"), [(1, []), (60, [("fault", "workers")])])
def test_a_worker_gets_a_moment_to_switch(age, expected):
    state = AliasState.new("support")
    state.revise(NOW - age)
    fleet = Fleet([Worker(id="slow", reported_at=NOW, catalog="", revisions={"support": 1})])
    assert troubles(diagnostics.of_workers(fleet, [state], NOW)) == expected


def test_a_baseline_that_a_worker_lacks_is_a_fault():
    fleet = Fleet([], [Catalog(models={"support": entry("support")}), Catalog(models={})])
    assert troubles(diagnostics.of_aliases(fleet, [AliasState.new("support")])) == [("fault", "aliases")]


@pytest.mark.parametrize(
    ("release", "is_untested"),
    [
        ("", False),
        ("1.99.0", False),
        (diagnostics.NEWEST_LITELLM, False),
        ("1.1000.0rc1", True),
        ("2.0", True),
    ],
)
def test_a_litellm_newer_than_the_tested_one_is_named(release, is_untested):
    fleet = Fleet([Worker(id="one", reported_at=NOW, catalog="", revisions={}, litellm=release)])
    assert troubles(diagnostics.of_workers(fleet, [], NOW)) == [("warning", "litellm")] * is_untested


def test_the_release_that_doctor_calls_tested_is_the_one_in_the_makefile():
    assert f" {diagnostics.NEWEST_LITELLM}\n" in (Path(__file__).parents[2] / "Makefile").read_text()
