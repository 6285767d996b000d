from collections import defaultdict

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from litecanary.config.metrics import FLAGS
from litecanary.models.events import OutcomeRow
from litecanary_controller.ingest.outcomes import OutcomeKind, OutcomePacker

names = st.sampled_from(["", "a", "b"])
amounts = st.none() | st.floats(0, 1e12)
outcome_rows = st.builds(
    OutcomeRow,
    **dict.fromkeys(("alias", "rollout", "version", "slice", "left_out", "defect", "provider_model"), names),
    model_source=names,
    request_id=st.text(max_size=3),
    rescued=st.booleans(),
    status_code=st.integers(),
    unit=st.integers(0, 2**63 - 1),
    cost=amounts,
    billed_cost=amounts,
    first_content=amounts,
    flags=st.dictionaries(st.sampled_from([*FLAGS, "of_a_newer_gateway"]), st.booleans()),
)


@settings(max_examples=25)
@given(st.lists(st.tuples(outcome_rows, st.sampled_from([1, 150])), min_size=1, max_size=5))
def test_each_rollout_gets_its_own_rows_whole_and_in_order(batches):
    packer, expected = OutcomePacker(), defaultdict(list)
    for row, copies in batches * 2:
        packer.add([row] * copies)
        expected[row.alias, row.rollout] += [row] * copies

    for served, rows in zip(packer.finish().by_rollout(), expected.values(), strict=True):
        kinds = [tuple(getattr(row, name) for name in OutcomeKind._fields) for row in rows]
        assert served.kinds_of(slice(None)) == kinds
        assert served["unit"].tolist() == [row.unit for row in rows]
        listed = served.listed(np.arange(len(served)))
        assert [one.request_id for one in listed] == [row.request_id for row in rows]
        for name in ("started", "weight", "latency", "first_content", "cost", "billed_cost", "candidate"):
            np.testing.assert_array_equal(served[name], np.array([getattr(row, name) for row in rows], float))
        for name in FLAGS:
            np.testing.assert_array_equal(served[name], [row.flags.get(name, np.nan) for row in rows])
