import re

import pytest

from tests.support.api import serving_api, use_token
from tests.support.release_team import ReleaseTeam


@pytest.mark.parametrize(
    "command",
    [
        "status",
        "status support --json",
        "history",
        "history support --json",
        "report support",
        "failures support",
        "records support",
        "records support --json",
        "owed --json",
        "token list",
    ],
)
def test_a_command_prints_the_same_over_http_as_over_redis(real_harness, cli, monkeypatch, tmp_path, command):
    def printed():
        return re.sub(r"\d+ s\b|\d\d:\d\d(:\d\d)?", "TIME", cli(*command.split()))

    ReleaseTeam(real_harness, cli, tmp_path, {"ci": real_harness.url}).publish("INCONCLUSIVE")
    assert real_harness.command("start", candidate="support-v2", emergency="yes", reason="naïve ✓").ok
    real_harness.serve_until(lambda rollout: not rollout.phase.live, errors=1)
    with serving_api(real_harness.url) as api:
        token = api.token("dana", "admin")
        over_redis = printed()
        use_token(monkeypatch, api.url, token)
        assert printed() == over_redis and len(over_redis) > 50
