"""A finished rollout keeps its checks and plots."""

from litecanary.models.actor import Actor
from litecanary.models.alias import MAX_ROLLOUTS
from litecanary.models.command import Action
from litecanary.services.rollouts import steer
from litecanary.store import keys
from litecanary.store.rollouts import read_rollout, read_timeline
from litecanary_controller.web.page.views import page_views


def test_a_finished_rollout_outlasts_the_next(harness):
    harness.start()
    first = harness.serve_until(lambda rollout: not rollout.phase.live, errors=1.0)
    plot = read_timeline(harness.store, "support", first.id)

    harness.start("support-v3")
    harness.serve(100)

    page = page_views(harness.store)["/"]
    assert f"rollout={first.id}" in page({"alias": "support"}).body.decode()
    harness.store.redis.call("DEL", keys.history("support"))
    assert read_rollout(harness.store, harness.state(), first.id) == first
    assert read_timeline(harness.store, "support", first.id) == plot and len(plot.points) > 1
    shown = page({"alias": "support", "rollout": first.id}).body.decode()
    assert "BLOCK" in shown and "<polyline" in shown and "support-v3" not in shown
    assert page({"alias": "support", "rollout": "invented"}).status_code == 404


def test_so_does_one_that_ended_with_no_controller(real_harness):
    real_harness.start()
    real_harness.serve(300)
    first = real_harness.state().rollout.id
    real_harness.store.redis.call("DEL", keys.LEADER)
    steer(real_harness.store, Actor("on-call", True), Action.ROLLBACK, "support")

    real_harness.restart()
    real_harness.start("support-v3")

    real_harness.store.redis.call("DEL", keys.history("support"))
    assert read_rollout(real_harness.store, real_harness.state(), first).phase == "rolled_back"
    assert read_timeline(real_harness.store, "support", first).points


def test_only_the_newest_are_kept_with_their_plots(real_harness):
    ids = []
    for _ in range(MAX_ROLLOUTS + 3):
        real_harness.start()
        ids.append(real_harness.state().rollout.id)
        real_harness.command("rollback")

    store, state = real_harness.store, real_harness.state()
    assert state.rollout_ids == ids[3:]
    assert {name.partition(":")[0] for name in store.redis.hash(keys.rollouts("support"))} == set(ids[3:])
    assert [bool(read_timeline(store, "support", one).points) for one in ids[2:4]] == [False, True]
    assert read_rollout(store, state, ids[0]).phase == "rolled_back"  # from the history
