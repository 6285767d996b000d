import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from litecanary.analysis.evidence.buckets import BUCKETS, NO_SLICE, Buckets
from litecanary.analysis.evidence.grouping import Groups, find, with_blank_rows

keys = st.integers(-3, 3) | st.sampled_from([-(2**63), 2**63 - 1])


@given(st.lists(st.tuples(keys, st.integers(0, 2)), min_size=1, max_size=60))
def test_groups_match_a_search_row_by_row(rows):
    own, priority = np.array(rows).T
    distinct = sorted(set(own.tolist()))
    members = [[row for row, key in enumerate(own) if key == one] for one in distinct]

    groups = Groups(own)

    assert groups.numbers().tolist() == [distinct.index(key) for key in own]
    assert groups.first_rows().tolist() == [some[0] for some in members]
    assert groups.last_rows().tolist() == [some[-1] for some in members]
    assert groups.first_rows(priority).tolist() == [max(some, key=priority.__getitem__) for some in members]


@given(st.sets(keys), st.sets(keys))
def test_new_keys_get_blank_rows_in_their_sorted_places(old, asked):
    ordered, wanted = (np.array(sorted(some), np.int64) for some in (old, asked))
    table = np.arange(1.0, 2 * len(old) + 1).reshape(-1, 2)

    at, known = find(ordered, wanted)
    (grown,) = with_blank_rows(at[~known], table)

    assert set(wanted[known].tolist()) == old & asked
    np.testing.assert_array_equal(grown, np.insert(table, at[~known], 0, axis=0))


def test_buckets_match_adding_one_observation_at_a_time():
    random, count, slices = np.random.default_rng(0), 500, 32
    buckets = Buckets.empty(["errors", "refusals", "cost"], 2, slices, 0.5)
    place, slice_of = random.integers(0, 2 * BUCKETS, count), random.integers(NO_SLICE, slices, count)
    losses = np.where(random.random((3, count)) < 0.2, np.nan, random.random((3, count)))
    expected = np.zeros_like(buckets.moments)
    for loss, number in np.argwhere(losses == losses):
        is_sliced = loss < 2 and slice_of[number] != NO_SLICE
        for row in (loss, 3 + 2 * slice_of[number] + loss)[: 1 + is_sliced]:
            expected[:, row, *divmod(place[number], BUCKETS)] += losses[loss, number] ** np.arange(3)

    buckets.add(place, slice_of, losses)
    buckets.add(place[:0], slice_of[:0], losses[:, :0])

    np.testing.assert_allclose(buckets.moments, expected)
