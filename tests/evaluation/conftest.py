from tests.releases.inprocess import cli  # noqa: F401
