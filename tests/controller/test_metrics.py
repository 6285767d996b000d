import re
import signal
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, Histogram

from litecanary.models.alias import AliasState
from litecanary.models.events import CallRow, Failure, OutcomeRow
from litecanary.models.version import ResolvedVersion, Version
from litecanary.store import keys
from litecanary_controller.ingest.ingestor import MetricsDelta
from litecanary_controller.ingest.outcomes import OutcomeColumns
from litecanary_controller.metrics import totals
from litecanary_controller.metrics.counters import MAX_VERSIONS, Counters
from litecanary_controller.metrics.exporter import Exporter
from tests.support.cli_process import litecanary
from tests.support.controller_harness import entry
from tests.support.controller_process import ROOT, Scrape, await_role, http, service
from tests.support.servers import redis_server


def scraped(harness, leading=True):
    counters = Counters(harness.store)
    for delta in harness.deltas:
        counters.count(delta)
    exporter = Exporter(harness.store, SimpleNamespace(leading=leading, lag=0.0), counters, [])
    return Scrape(exporter.scrape().decode())


def counted(counters):
    return Scrape(b"".join(counters.expositions()).decode())


seconds = st.floats(0, 500) | st.sampled_from([0.1, 1.0, 30.0])  # some fall on a bucket's edge
outcome_rows = st.builds(
    OutcomeRow,
    *map(st.just, ("", "", "", 0, 0.0, False, 0.0)),
    failure=st.just("") | st.sampled_from(get_args(Failure)),
    latency=seconds,
    first_content=st.none() | seconds,
    input_tokens=st.integers(0, 10**6),
    output_tokens=st.integers(0, 10**6),
    cost=st.none() | st.floats(0, 9),
    refused=st.booleans(),
)
batches = st.tuples(st.sampled_from("ab"), st.lists(st.tuples(st.booleans(), outcome_rows), min_size=1))


@given(st.lists(st.lists(batches, max_size=3), min_size=1, max_size=3))
def test_counters_match_counting_row_by_row(deltas):
    counters, everything = Counters(SimpleNamespace(state=AliasState.new)), []
    for delta in deltas:
        served = []
        for alias, drawn in delta:
            served += [replace(row, alias=alias, version=alias if known else "other") for known, row in drawn]
        counters.count(MetricsDelta(served=totals.add_up(OutcomeColumns.of(served)) if served else {}))
        everything += served
    scrape = counted(counters)

    for alias, version in {(row.alias, row.version) for row in everything}:
        own = {"alias": alias, "version": version}
        rows = [row for row in everything if (row.alias, row.version) == (alias, version)]
        for failure in get_args(Failure):
            expected = sum(row.failure == failure for row in rows)
            assert scrape.total("requests_total", **own, outcome=failure or "ok") == expected
        assert scrape.total("refusals_total", **own) == sum(row.refused for row in rows)
        assert scrape.total("tokens_total", **own, kind="input") == sum(row.input_tokens for row in rows)
        assert scrape.total("tokens_total", **own, kind="output") == sum(row.output_tokens for row in rows)
        assert scrape.total("cost_dollars_total", **own) == pytest.approx(sum(row.cost or 0 for row in rows))
        for name in ("latency", "first_content"):
            bounds = [one.labels["le"] for one in scrape.select(f"{name}_seconds_bucket", **own)]
            oracle = Histogram(f"{name}_seconds", "", buckets=bounds, registry=CollectorRegistry())
            for row in rows:
                if not row.failure and getattr(row, name) is not None:
                    oracle.observe(getattr(row, name))
            for sample in oracle.collect()[0].samples:
                if not sample.name.endswith("_created"):
                    assert scrape.total(sample.name, **own, **sample.labels) == pytest.approx(sample.value)


def test_a_rollout_shows_its_phase_weight_and_checks(real_harness):
    real_harness.start()
    rollout = real_harness.serve_until(lambda rollout: not rollout.phase.live, errors=0.5)
    scrape = scraped(real_harness)

    assert [one.labels["phase"] for one in scrape.select("rollout_phase") if one.value] == ["rolled_back"]
    assert scrape.total("rollout_weight") == 0
    assert scrape.total("rollout_ended_timestamp_seconds") == rollout.ended_at
    low, estimate, high = (
        scrape.total(f"check_{end}", check="errors") for end in ("low", "estimate", "high")
    )
    assert 0 < low < estimate < high
    assert scrape.total("check_limit", check="errors") == 0.01
    assert scrape.total("check_verdict", check="errors") == -1
    assert scrape.total("check_enforced", check="output_length") == 0
    assert scrape.total("requests_total", version="support-v2") == rollout.requests["candidate"]


def test_traffic_and_feedback_are_counted_between_rollouts(real_harness):
    real_harness.apply(
        aliases={"support": {"policy": {"judge": "off", "checks": {"signals": {"solved": {}}}}}}
    )
    real_harness.step()
    rows, worker = real_harness.serve(7), real_harness.worker
    worker.emit(
        feedback=[worker.label(rows[0], 1.0), worker.label(rows[1], 0.25), worker.label(rows[2], 1, "solved")]
    )
    real_harness.step()
    scrape = scraped(real_harness)

    assert scrape.total("requests_total", version="support", outcome="ok") == 7
    assert scrape.total("feedback_total", signal="quality") == 2
    assert scrape.total("feedback_score_total", signal="quality") == 1.25
    assert scrape.values_of("signal") == {"quality", "solved"}


def test_invented_names_share_one_label(real_harness):
    real_harness.start()
    worker = real_harness.worker
    real = worker.outcomes(300, real_harness.route(), started=real_harness.now())
    invented = [replace(row, version=f"version-{n}", rollout="") for n, row in enumerate(real)]
    strays = [replace(row, alias=f"alias-{n}") for n, row in enumerate(real)]
    labels = [worker.label(row, 1.0, f"signal-{n}") for n, row in enumerate(invented)]
    worker.emit(outcomes=invented + strays + real, feedback=labels)
    real_harness.step()
    scrape = scraped(real_harness)

    assert scrape.values_of("alias") == {"support"}
    assert scrape.values_of("version") == {"support", "support-v2", "other"}
    assert scrape.values_of("signal") == {"quality", "other"}
    assert scrape.total("requests_total", version="other") == scrape.total("feedback_total") == 300
    assert scrape.total("requests_total") == 600


def test_old_versions_make_room_for_new_ones():
    counters = Counters(None)
    for number in range(50):
        counters.learn([AliasState(alias="support", baseline=ResolvedVersion(Version.plain(f"v{number}")))])
    assert counted(counters).values_of("version") == {f"v{number}" for number in range(50 - MAX_VERSIONS, 50)}


def test_a_standby_has_counters_at_zero_and_no_gauges_of_aliases(real_harness):
    real_harness.start()
    scrape = scraped(real_harness, leading=False)

    assert scrape.total("requests_total", version="support-v2", outcome="timeout") == 0
    assert scrape.total("lost_batches_total") == scrape.total("unreadable_entries_total") == 0
    gauges = {family.name for family in scrape.families if family.type == "gauge" and family.samples}
    assert gauges == {"litecanary_leader", "litecanary_redis_up"}


def test_losses_and_the_workers_troubles_show(real_harness):
    real_harness.start(shadow={}, background={"max_calls": 2})
    worker, route = real_harness.worker, real_harness.route()
    next(worker.numbers)
    worker.emit(calls=[CallRow("support", route.rollout, "shadow", "done", 0.25)] * 2)
    real_harness.store.redis.call("XADD", keys.OUTCOMES, "*", "batch", "garbage")
    real_harness.step()
    worker.models["support"] = entry("support", retires="2031-05-04")
    worker.models["support-v3"] = entry("support-v3", retires="some day")
    worker.report(dropped=40, unrouted=3, revisions={}, ahead=[route])
    scrape = scraped(real_harness)

    assert scrape.total("lost_batches_total") == scrape.total("unreadable_entries_total") == 1
    assert scrape.total("background_calls_total", purpose="shadow", result="done") == 2
    assert (scrape.total("rollout_background_dollars"), scrape.total("rollout_background_capped")) == (0.5, 1)
    assert [scrape.total(name) for name in ("workers", "workers_behind", "workers_ahead")] == [1, 1, 1]
    assert scrape.total("worker_dropped_outcomes", worker="worker") == 40
    assert scrape.total("worker_unrouted_requests", worker="worker") == 3
    assert scrape.total("model_retirement_timestamp_seconds") == datetime(2031, 5, 4, tzinfo=UTC).timestamp()


def test_a_pin_disagrees_with_the_config_and_owes_an_evaluation(real_harness):
    assert real_harness.command("pin", version="support-v3", reason="outage").ok
    scrape = scraped(real_harness)

    assert scrape.total("alias_info", version="support-v3") == scrape.total("alias_differs_from_config") == 1
    assert scrape.total("obligations", kind="owed_evaluation") == 1


def test_state_put_back_after_a_loss_shows(real_harness):
    real_harness.start()
    route = real_harness.route()
    assert scraped(real_harness).total("alias_recovered_timestamp_seconds") is None
    real_harness.store.redis.call("FLUSHALL")
    real_harness.worker.report(ahead=[route])
    real_harness.restart()
    real_harness.step()
    assert scraped(real_harness).total("alias_recovered_timestamp_seconds") == pytest.approx(
        time.time(), abs=60
    )


def test_alerts_and_the_manual_name_the_metrics_that_exist(real_harness):
    families = scraped(real_harness).families
    exported = {family.name + "_total" * (family.type == "counter") for family in families}

    def named(path):
        return set(re.findall(r"\blitecanary_\w+", (ROOT / path).read_text()))

    assert named("docs/metrics.md") - {"litecanary_latency_seconds_bucket"} == exported
    assert named("config/prometheus/alerts.yml") <= exported


def test_the_controller_answers_while_redis_is_down(tmp_path):
    with redis_server(tmp_path) as redis, service(tmp_path, LITECANARY_REDIS_URL=redis.url) as controller:
        await_role(controller, "leading")
        assert Scrape.of(controller).total("redis_up") == 1
        redis.kill()
        redis.wait()
        scrape, page = Scrape.of(controller), http.get(controller.url)

        assert (scrape.total("redis_up"), scrape.total("lost_batches_total")) == (0, 0)
        assert page.status_code == 503 and "Redis" in page.text
        assert http.post(f"{controller.url}/").status_code == 405
        assert http.get(f"{controller.url}/elsewhere").status_code == 404
        controller.send_signal(signal.SIGTERM)
        assert controller.wait(10) == 0


def test_a_controller_that_never_reached_redis_is_unhealthy_and_keeps_its_port(tmp_path, monkeypatch):
    monkeypatch.setenv("LITECANARY_REDIS_URL", f"unix://{tmp_path}/absent.sock")
    with service(tmp_path) as controller:
        assert http.get(f"{controller.url}/healthz").status_code == 503
        port = controller.address.partition(":")[2]
        assert f"cannot listen on 127.0.0.1 port {port}" in litecanary("controller", "--port", port, code=2)
