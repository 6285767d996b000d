from litecanary.models.check_result import CheckResult, Verdict


def test_a_cheap_call_is_priced_without_an_exponent():
    result = CheckResult(name="cost", verdict=Verdict.PASS, unit="$", candidate=8.123e-05, baseline=1234.5)

    assert result.arms_text() == "$0.0000812 vs $1,230"
