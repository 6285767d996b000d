import pytest

from litecanary.models.check_result import CheckResult, Verdict


def test_a_cheap_call_is_priced_without_an_exponent():
    result = CheckResult(name="cost", verdict=Verdict.PASS, unit="$", candidate=8.123e-05, baseline=1234.5)

    assert result.arms_text() == "$0.0000812 vs $1,230"


@pytest.mark.parametrize(
    ("estimate", "interval", "text"),
    [
        (-0.54, (-1, 21.46), "-54% [too little data]"),
        (-0.08, (-1, 2.81), "-8% [-100%, +281%]"),
        (13.67, (0.15, 18.83), "+1,367% [+15%, +1,883%]"),
    ],
    ids=["says nothing", "wide", "proves an increase"],
)
def test_a_ratios_interval_is_shown_once_it_says_something(estimate, interval, text):
    result = CheckResult(
        name="cost", verdict=Verdict.INCONCLUSIVE, scale="relative", estimate=estimate, interval=interval
    )

    assert result.estimate_text() == text
