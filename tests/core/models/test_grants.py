import pytest

from litecanary.errors import Forbidden
from litecanary.models.grant import Grant

GRANT = Grant("support", ["support-v2"], "judge", "ci", expires_at=100.0)


def test_a_grant_holds_until_it_expires_and_under_either_secret():
    assert Grant.verify(GRANT.sign(b"old"), [b"new", b"old"], 99.0) == GRANT
    with pytest.raises(Forbidden, match="expired"):
        Grant.verify(GRANT.sign(b"old"), [b"old"], 100.0)


@pytest.mark.parametrize("signed", ["", ".", "é.é", GRANT.sign(b"other"), "x" + GRANT.sign(b"ours")])
def test_any_other_text_is_refused(signed):
    with pytest.raises(Forbidden, match="altered"):
        Grant.verify(signed, [b"ours"], 0.0)


def test_it_covers_its_versions_under_its_alias_and_the_judge_as_itself():
    names = "support", "support-v2", "judge", "sales"
    covered = {(alias, version) for alias in names for version in names if GRANT.covers(alias, version)}
    assert covered == {("support", "support-v2"), ("judge", "judge")}
