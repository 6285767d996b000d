import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from litecanary.errors import InputError
from litecanary.models.request_id import RequestClaims, mint, read

SECRET = b"a secret"
requests = st.builds(
    RequestClaims,
    alias=st.text(max_size=60),
    weight=st.floats(0, 1),
    started=st.floats(0, 1e12),
    unit=st.integers(0, 2**63 - 1),
    nonce=st.integers(0, 2**32 - 1),
)


@given(requests, st.binary(min_size=1, max_size=100))
def test_an_id_is_safe_in_a_url_or_a_shell_and_reads_back(served, secret):
    token = mint(served, secret)

    assert re.fullmatch(r"[a-z][\w-]+", token, re.ASCII)
    assert read(token, secret) == served


def test_an_id_has_one_spelling_and_one_signer():
    served = RequestClaims(
        alias="support", rollout="first", version="v2", candidate=True, weight=0.05, started=1.0
    )
    token = mint(served, SECRET)
    letters = string.ascii_letters + "+/=é\n"
    changed = {
        token[:place] + letter + token[place + 1 :] for place in range(len(token) + 1) for letter in letters
    }
    cut = {token[:length] for length in range(len(token))}

    for wrong in (changed | cut | {mint(served, b"another"), token * 100}) - {token}:
        with pytest.raises(InputError):
            read(wrong, SECRET)
