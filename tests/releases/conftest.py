import pytest

from tests.releases.inprocess import cli  # noqa: F401
from tests.releases.office import Office, logins


@pytest.fixture
def office(real_rig, request, tmp_path):
    with logins(real_rig.url) as urls:
        yield Office(real_rig, request.getfixturevalue("cli"), tmp_path, urls)
