"""The shipped Prometheus and Grafana files, against a real Prometheus."""

import json
import math
import re
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import yaml

from litecanary.analysis.evidence.session_totals import SHORTEST_WAIT
from litecanary.models.events import CallRow
from litecanary.store import connect, keys
from litecanary_cli.local.processes import free_port, running
from tests.support.controller_harness import entry
from tests.support.controller_process import ROOT, await_role, command, http, service
from tests.support.servers import eventually, needs

PROMETHEUS, GRAFANA = ROOT / "config/prometheus", ROOT / "config/grafana"
DASHBOARD = json.loads((GRAFANA / "dashboards/litecanary.json").read_text())
VARIABLES = {"$alias": "support", "$check": "errors", "$__rate_interval": "1m"}


def read_yaml(path):
    return yaml.safe_load(path.read_text())


@contextmanager
def prometheus(folder, controllers):
    """Runs the shipped config on these targets, on a faster clock. Yields a function that asks it."""
    config, address = read_yaml(PROMETHEUS / "prometheus.yml"), f"127.0.0.1:{free_port()}"
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [one.address for one in controllers]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = {
        "config.file": folder / "prometheus.yml",
        "storage.tsdb.path": folder,
        "web.listen-address": address,
    }

    def is_ready():
        with suppress(httpx.TransportError):
            return http.get(f"http://{address}/-/ready").is_success

    def ask(query):
        """The series that have a number, as (labels, value)."""
        for variable, value in VARIABLES.items():
            query = query.replace(variable, value)
        reply = http.get(f"http://{address}/api/v1/query", params={"query": query}).json()
        assert reply["status"] == "success", (query, reply)
        series = [(one["metric"], float(one["value"][1])) for one in reply["data"]["result"]]
        return [(labels, value) for labels, value in series if math.isfinite(value)]

    flags = [f"--{name}={value}" for name, value in options.items()]
    with running("prometheus", ["prometheus", *flags], ready=is_ready, log=folder / "prometheus.log"):
        yield ask


@needs("promtool")
def test_promtool_accepts_the_config_and_passes_the_alerts_tests():
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "alerts_test.yml"]):
        done = subprocess.run(["promtool", *arguments], cwd=PROMETHEUS, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_seen_to_fire_and_has_a_runbook_entry():
    alerts = {
        rule["alert"] for group in read_yaml(PROMETHEUS / "alerts.yml")["groups"] for rule in group["rules"]
    }
    cases = [
        case
        for test in read_yaml(PROMETHEUS / "alerts_test.yml")["tests"]
        for case in test["alert_rule_test"]
    ]

    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == alerts
    assert set(re.findall(r"^### (Litecanary\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M)) == alerts


def test_grafana_is_provisioned_with_the_dashboards_kind_of_source():
    (source,) = read_yaml(GRAFANA / "provisioning/datasources/prometheus.yml")["datasources"]
    (provider,) = read_yaml(GRAFANA / "provisioning/dashboards/litecanary.yml")["providers"]
    panels = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]

    assert source["isDefault"] and {panel["datasource"]["type"] for panel in panels} == {source["type"]}
    assert f"/dashboards:{provider['options']['path']}:" in (ROOT / "docker-compose.yml").read_text()


@needs("prometheus")
def test_every_panel_shows_a_rollout_that_two_controllers_share(tmp_path, redis_url, worker, receiver):
    store, sent = connect(), []
    worker.models["support"] = entry("support", retires="2001-01-01")
    worker.report = lambda report=worker.report: report(dropped=5, unrouted=2)
    hook = ("--webhook", f"{receiver.url}/notices")

    def serve(seconds_later=0):
        route = worker.routes()["support"]
        rows = worker.outcomes(400, route, started=time.time() + seconds_later)
        for number, row in enumerate(rows[:100], len(sent)):  # sessions of a few calls
            row.unit = 2 * (number // 5 + 1) + row.candidate
        for row in rows[::50]:
            row.failure = "timeout"
        for row in rows[1::50]:
            row.flags, row.defect = {"malformed": True}, "cut_off"
        calls = [CallRow("support", route.rollout, "judge", "done", 0.01)]
        worker.emit(outcomes=rows, feedback=[worker.label(row, 1.0) for row in rows], calls=calls)
        sent.extend(rows)
        eventually(lambda: sum(store.state("support").served.values()) == len(sent))

    with service(tmp_path, *hook) as first:
        await_role(first, "leading")
        with service(tmp_path, *hook) as second, prometheus(tmp_path, [first, second]) as ask:
            policy = {"stages": [50, 100], "judge": {"model": "support-v3", "rubric": "Is it right?"}}
            command(store, "start", candidate="support-v2", policy=json.dumps(policy))
            eventually(
                lambda: (
                    len(ask('count by (instance) (litecanary_requests_total{version="support-v2"})')) == 2
                ),
                60,
            )
            serve()
            eventually(lambda: ask("sum(litecanary_requests_total)") == [({}, 400)])
            first.terminate()
            await_role(second, "leading")
            next(worker.numbers)
            store.redis.call("XADD", keys.OUTCOMES, "*", "batch", "garbage")
            serve(SHORTEST_WAIT + 1)  # the first sessions are then old enough to count

            # Every series began at zero and none was reset, so its whole rise is its highest value.
            window = "litecanary_requests_total[5m]"
            rise = f"sum(max_over_time({window}) - min_over_time({window}))"
            eventually(lambda: ask(rise) == [({}, len(sent))])
            eventually(lambda: ask("sum(litecanary_rollout_weight)") == [({}, 0.5)])
            assert_dashboard_has_data(ask)

            command(store, "pin", version="support-v3", reason="an outage")
            expected = {"OutcomesLost", "UnreadableEntries", "OutcomesDropped", "ServedWithoutRoutes"}
            expected |= {"ConfigDiffers", "EvaluationOwed", "ModelRetiring"}
            eventually(lambda: firing(ask) >= expected)
            assert firing(ask) == expected


def firing(ask):
    return {
        labels["alertname"].removeprefix("Litecanary") for labels, _ in ask('ALERTS{alertstate="firing"}')
    }


def assert_dashboard_has_data(ask):
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        assert VARIABLES[f"${variable['name']}"] in {labels[label] for labels, _ in ask(selector)}
    for target in (target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())):
        series = eventually(lambda query=target["expr"]: ask(query))
        named = set(re.findall(r"{{(\w+)}}", target["legendFormat"])) - {"alias"}  # some alerts have none
        assert all(named <= labels.keys() for labels, _ in series), target
