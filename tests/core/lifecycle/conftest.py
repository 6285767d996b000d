import pytest

from tests.support.release_team import ReleaseTeam, logins


@pytest.fixture
def team(real_harness, cli, tmp_path):
    with logins(real_harness.url) as urls:
        yield ReleaseTeam(real_harness, cli, tmp_path, urls)
