import numpy as np

from litecanary.analysis.canary import Canary
from litecanary.analysis.checkpoint import pack
from litecanary.analysis.observations import Outcomes
from litecanary.config.policy import Policy


def test_a_counted_session_takes_no_room_for_what_it_cost():
    canary, random = Canary(Policy(stages=[50, 100], min_stage_time=1e5), 0), np.random.default_rng(0)
    for first in range(1, 2_001, 100):
        unit = np.arange(first, first + 100).repeat(2)
        cost = random.uniform(0.01, 0.02, 200)
        canary.observe(Outcomes(unit * 1.0, unit % 2 == 0, np.zeros(200), cost=cost, unit=unit))
        canary.decide(first + 100)
    totals = Canary.restore(canary.checkpoint())._state.evidence.session_totals

    assert 0.029 < totals.usual_total("cost") < 0.031
    assert len(totals.units) == 2_000
    assert len(pack(totals.table)) < 6 * 2_000  # a random cost alone takes over 6 bytes
