"""Requests that take no part in a rollout are counted, and gateways know what else can serve them."""

from msgspec.structs import replace

from litecanary.models.left_out import LeftOut
from litecanary.reporting.status import notes, summary


def leave_out(harness, **counts):
    (row,) = harness.worker.outcomes(1, replace(harness.route(), weight=0.0))
    rows = [replace(row, rollout="", left_out=cause) for cause, count in counts.items() for _ in range(count)]
    harness.worker.emit(outcomes=rows)
    harness.step()


def shown(harness):
    return [
        note for note in notes(harness.state(), harness.store.fleet(), controlled=True) if "left out" in note
    ]


def test_status_counts_them_by_cause_until_the_next_rollout(harness):
    harness.start()
    harness.serve(10)
    leave_out(harness, own_credentials=1, no_match=1200)

    assert shown(harness) == [
        "1,200 requests left out of the trial: they lack the text that the candidate's prompt edits",
        "1 request left out of the trial: they bring their own credentials or address",
    ]
    harness.command("promote", reason="it is needed")
    leave_out(harness, own_credentials=2, from_a_newer_gateway=1)
    counts = {"own_credentials": 3, "no_match": 1200, "from_a_newer_gateway": 1}
    assert summary(harness.state(), [])["left_out"] == counts
    assert shown(harness)[-1] == "1 request left out of the trial or of support-v2: from_a_newer_gateway"
    harness.start("support-v3")
    assert not shown(harness)


def test_every_cause_is_explained(harness):
    harness.start()
    leave_out(harness, **dict.fromkeys(LeftOut, 1))

    assert len(shown(harness)) == len(LeftOut)
    assert not [note for note in shown(harness) if note.endswith(tuple(f": {cause}" for cause in LeftOut))]


def test_a_route_names_the_earlier_baselines_but_none_that_was_rolled_back(harness):
    def previous():
        return [arm.name for arm in harness.route().previous]

    harness.start()
    assert previous() == []
    harness.command("promote", reason="it is needed")
    harness.start("support-v3")
    assert previous() == ["support"]
    harness.command("promote", reason="it is needed")
    assert previous() == ["support-v2", "support"]
    harness.command("rollback")
    assert previous() == ["support"]
