"""What must hold once the rate "links", with the flag "broken_link", is defined: see test_new_metric.py."""

import numpy as np

from litecanary import Canary, Policy
from litecanary.analysis.enforcement import enforced_checks
from litecanary.models.events import OutcomeRow, PairRow
from litecanary.planning import thin_traffic_warning
from litecanary.planning.trials import Trials
from litecanary_controller.ingest.columns import pairs_of
from litecanary_controller.ingest.outcomes import OutcomeColumns
from tests.core.analysis.test_migration import restore

random = np.random.default_rng(0)


def serve(canary, broken, slices=("rare", "common"), now=100.0):
    """`broken` says, of an arm and a slice, whether the answer has the flag; None if it is not measured."""
    while canary.phase == "running" and now < 5000:
        rows = []
        for number, candidate in enumerate((random.random(500) < canary.weight).tolist()):
            name = slices[number % 10 > 0]
            flag = broken(candidate, name)
            flags = {} if flag is None else {"broken_link": flag}
            fields = ("alias", "version", "rollout", 1, canary.weight, candidate, now + number / 10, "", 1.0)
            rows.append(OutcomeRow(*fields, slice=name, flags=flags))
        canary.observe(OutcomeColumns.of(rows).outcomes())
        now += 50
        canary.decide(now)
    return canary


def start(**checks):
    unmeasured = {"cost": "off", "latency": "off"}
    return Canary(Policy.parse({"min_stage_time": 0, "checks": unmeasured | checks}), 0)


def check(canary, name="links"):
    return next(check for check in canary.checks if check.name == name)


def main():
    assert "links" in enforced_checks(Policy(), labelled=False)
    assert "links 100.0% vs 0.0%" in serve(start(), lambda candidate, _: candidate).reason
    assert serve(start(), lambda *_: False).phase == "promoted"

    watched = serve(start(links="watch"), lambda candidate, _: candidate)
    assert (watched.phase, check(watched).verdict) == ("promoted", "BLOCK")

    unmeasured = serve(start(), lambda *_: None)
    assert (unmeasured.phase, check(unmeasured).detail) == ("promoted", "not reported")

    sliced = start(links={"margin": 0.2}, slices={"names": ["rare"]})
    assert "links in this slice" in serve(sliced, lambda candidate, name: candidate and name == "rare").reason

    shadow, unknown = restore("shadow"), (None, None)
    assert check(shadow).counts["candidate"] == 0
    pair = PairRow("a", "r", 90, (False, False), (False, False), unknown, (1, 1), unknown)
    pair.flags["broken_link"] = (False, True)
    shadow.observe(pairs_of([pair] * 50))
    shadow.decide(100)
    assert "no user exposed: links 100.0% vs 0.0%" in shadow.reason

    older = restore("split")
    assert check(older).counts["candidate"] == 0 < check(older, "errors").counts["candidate"]
    assert "links" in serve(older, lambda candidate, _: candidate).reason.partition("Rolled back")[2]

    strict = Policy.parse({"checks": {"links": {"margin": 1e-5}}})
    assert "a links margin" in thin_traffic_warning(strict, 1, 0)
    assert Trials.of(Policy(), 1, 0, 0.8).workload.candidate.flags["broken_link"] == 0.005


if __name__ == "__main__":
    main()
