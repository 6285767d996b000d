"""Workers send outcomes in batches, so the controller tells them when any one may decide a rollback."""

import pytest

from litecanary.models.phase import Phase


class Listener:
    def __init__(self, harness):
        self._store = harness.worker.store
        self._position = self._store.routes()[1]

    def heard(self):
        """The aliases that were announced since this was last called."""
        _, aliases, self._position = self._store.changes(self._position, 0)
        return aliases


def serve_until_announced(harness, errors):
    listener = Listener(harness)
    for _ in range(500):
        harness.serve(20, errors=errors)
        if listener.heard() == {"support"}:
            return listener
    raise AssertionError(harness.state().rollout.reason)


@pytest.mark.parametrize("errors", [0.05, 0.2, 1.0])
def test_workers_hear_of_a_rollback_before_it_comes_and_not_afterwards(harness, errors):
    harness.start(stages=[25, 100], min_stage_time=3600)

    listener = serve_until_announced(harness, errors)

    assert harness.state().rollout.phase is Phase.RUNNING
    assert harness.serve_until(lambda rollout: not rollout.phase.live, errors).phase is Phase.ROLLED_BACK
    listener.heard()
    harness.step()
    assert not listener.heard()


def test_the_news_is_repeated_every_second_also_by_a_new_leader(harness):
    harness.start(stages=[25, 100], min_stage_time=3600)
    listener = serve_until_announced(harness, errors=0.2)

    for _ in range(2):
        harness.step()
        assert listener.heard() == {"support"}
        harness.restart()


def test_a_sound_candidate_is_never_announced(harness):
    harness.start(min_stage_time=2)
    listener = Listener(harness)

    assert harness.serve_until(lambda rollout: not rollout.phase.live).phase is Phase.PROMOTED
    assert not listener.heard()
