"""The manual's steps, with a client that sends no feedback."""

import json
from itertools import count

from litecanary_cli.demo.traffic import Question
from tests.support.installation import check
from tests.support.servers import eventually

ALIAS, CANDIDATE = "judged-v2", "shadowed-v2"  # no other test manages this entry as an alias
ANSWER = "It is in Bergen."
WIDE = {"margin": 0.2}
# Wide margins, so that 60 requests are enough. The timing of a loaded machine decides nothing.
POLICY = {
    "min_stage_time": 0.5,
    "min_stage_requests": 5,
    "checks": {
        **dict.fromkeys(("quality", "errors", "refusals", "malformed"), WIDE),
        "latency": "off",
        "cost": "off",
    },
}


def test_captured_traffic_leads_to_a_promotion(system, tmp_path):
    numbers = count()

    def parcel():
        return Question([{"role": "user", "content": f"Where is parcel {next(numbers)}?"}], ANSWER.__eq__)

    system.provider.script({name: {"answer": ANSWER} for name in (ALIAS, CANDIDATE)})
    application = system.application(ALIAS, parcel, feedback=False)
    system.apply({"aliases": {ALIAS: {"capture": "on", "policy": POLICY}}})
    with application.busy(users=2):
        eventually(lambda: int(system.redis_cli("XLEN", "{litecanary}-capture:" + ALIAS)) >= 60, 60)

    system.litecanary("compare", ALIAS, CANDIDATE, "--out", tmp_path, "--url", system.url)
    assert "settled on pairs" in system.litecanary("start", ALIAS, CANDIDATE)
    with application.busy(users=2):
        status = system.ending(ALIAS)

    assert (status["phase"], application.errors) == ("promoted", 0)
    assert check(status, "quality")["detail"].startswith("settled on pairs")
    first = system.litecanary("capture", ALIAS).splitlines()[0]
    assert "Where is parcel" in json.loads(first)["body"]["messages"][0]["content"]
    system.apply({"aliases": {ALIAS: {"capture": "off"}}})
    system.litecanary("capture", ALIAS, "--erase")
    system.litecanary("capture", ALIAS, code=2)
    system.litecanary("rollback", ALIAS)
