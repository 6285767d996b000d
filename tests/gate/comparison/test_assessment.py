import numpy as np
import pytest

from litecanary import Policy
from litecanary.models.answers import TRAIT_BITS
from litecanary_gate.comparison.assessment import Assessment, PairTable

SIZE = 2000


def table(seed=0, size=SIZE, labels=None, slices=None, **columns):
    random = np.random.default_rng(seed)
    length = random.lognormal(0, 0.6, (size, 1))
    usual = {name: np.zeros((size, 2)) for name in ("failed", "refused", "malformed", "traits")}
    usual |= {name: length * random.lognormal(0, 0.15, (size, 2)) for name in ("latency", "cost")}
    usual |= {"characters": np.full((size, 2), 50.0), "output_tokens": np.full((size, 2), 10.0)}
    usual |= {name: change(usual.get(name)) for name, change in columns.items()}
    return PairTable(usual, np.zeros(size) if labels is None else labels, slices=slices or {})


def results(pairs, **checks):
    assessment = Assessment(Policy.parse({"checks": checks}), pairs)
    return assessment.verdict, {check.name: check for check in assessment.checks()}


def every(step, value=1):
    return lambda column: column + np.outer(np.arange(SIZE) % step == 0, (0, value))


def test_a_candidate_that_answers_alike_passes_every_check_with_no_label():
    assessment = Assessment(Policy(), table())
    assert assessment.verdict == "PASS" and not assessment.open_measures
    assert set(assessment.settled) == {"quality", "errors", "refusals", "malformed", "latency", "cost"}
    assert not results(table())[1]["first_content"].enforced


@pytest.mark.parametrize(
    ("column", "check"), [("failed", "errors"), ("refused", "refusals"), ("malformed", "malformed")]
)
def test_a_rate_that_is_ten_points_higher_blocks(column, check):
    verdict, checks = results(table(**{column: every(10)}))
    assert verdict == checks[check].verdict == "BLOCK" and checks[check].estimate == pytest.approx(0.1)


@pytest.mark.parametrize("name", ["cost", "latency"])
def test_a_trade_blocks_and_is_measured(name):
    pairs = table(**{name: lambda column: column * (1, 1.6)})
    verdict, checks = results(pairs)
    low, high = checks[name].interval
    assert verdict == "BLOCK" and 0.3 < low < 0.6 < high < 1
    assert not Assessment(Policy(), pairs).is_rejected


@pytest.mark.parametrize(("name", "ratio"), [("cost", 1.1), ("latency", 1.15)])
def test_a_ratio_at_its_limit_seldom_passes(name, ratio):
    tables = (table(seed, **{name: lambda column: column * (1, ratio)}) for seed in range(200))
    assert sum(Assessment(Policy(), one).enforced[name].verdict == "PASS" for one in tables) <= 14


def test_rare_very_expensive_calls_do_not_pass():
    assert results(table(cost=every(1000, 500)))[1]["cost"].verdict == "INCONCLUSIVE"


def test_cost_falls_back_on_tokens_only_where_neither_version_has_a_price():
    free = table(cost=lambda column: column * np.nan, tokens=lambda _: np.tile((100.0, 300.0), (SIZE, 1)))
    assert (results(free)[1]["cost"].verdict, results(free)[1]["cost"].unit) == ("BLOCK", "tokens")
    verdict, checks = results(table(cost=lambda column: column * (1, np.nan)))
    assert verdict == "INCONCLUSIVE" and "the candidate has no price" in checks["cost"].detail


def test_an_outage_of_both_versions_proves_nothing():
    assert results(table(failed=lambda column: column + 1))[0] == "INCONCLUSIVE"


def test_changed_answers_decide_only_where_quality_is_not_checked():
    fenced = table(traits=every(2, TRAIT_BITS["opens_fence"]))
    verdict, checks = results(fenced)
    assert verdict == "PASS" and "50% of the candidate's answers are in a code" in checks["behaviour"].detail
    assert results(fenced, quality="off")[0] == "INCONCLUSIVE"
    assert results(fenced, quality="off", behaviour={"expected": "format"})[0] == "PASS"


def test_a_slice_can_block_a_candidate_that_is_better_overall():
    legal = np.arange(SIZE) % 10 == 0
    labels = np.where(legal, np.arange(SIZE) % 20 == 0, -1.0 * (np.arange(SIZE) % 3 == 0))
    verdict, checks = results(table(labels=labels, slices={"legal": legal}), slices={"names": ["legal", "x"]})
    assert (verdict, checks["quality"].verdict, checks["slice legal"].verdict) == ("BLOCK", "PASS", "BLOCK")
    assert not checks["slice x"].enforced


def test_the_estimate_stops_where_the_labels_do():
    labels = np.tile([1.0, 0, 0, 0, -1, 0, 0, 0, -1, 0], 200)
    labels[100:][labels[100:] != 0] = np.nan
    quality = results(table(labels=labels))[1]["quality"]
    assert (quality.estimate, quality.counts["candidate"]) == (pytest.approx(0.1), 100)


def test_several_candidates_share_the_error_rates():
    alone, among = (Assessment(Policy(), table(), count).enforced["quality"].test for count in (1, 4))
    assert (among.false_pass, among.false_worse) == (alone.false_pass / 4, alone.false_worse / 4)


def test_no_pairs_give_no_verdict():
    verdict, checks = results(table(size=0))
    assert verdict == "INCONCLUSIVE" and checks["quality"].estimate is None
