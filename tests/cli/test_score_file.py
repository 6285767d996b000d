import pytest

from litecanary.errors import InputError
from litecanary_cli.score_file import read_scores


def read(tmp_path, *rows, scale=None):
    (path := tmp_path / "scores.csv").write_text("\n".join(["call_id,score,timestamp", *rows]))
    return [(score.call_id, score.score) for _, score in read_scores(path, {}, scale)]


def test_one_row_without_a_time_does_not_upset_the_order_of_the_others(tmp_path):
    scores = read(tmp_path, "a,0,2031-05-04 12:00", "a,1,2031-05-04 11:00", "b,1,")
    assert scores == [("b", 1), ("a", 1), ("a", 0)]


def test_a_time_that_cannot_be_read_is_refused_where_it_decides_which_score_counts(tmp_path):
    with pytest.raises(InputError, match=r"line 2: its answer has several scores, and '04/05/2031'"):
        read(tmp_path, "a,0,04/05/2031", "a,1,05/04/2031")


def test_without_times_the_files_order_stands(tmp_path):
    assert read(tmp_path, "a,0,", "a,1,") == [("a", 0), ("a", 1)]


@pytest.mark.parametrize("words", ["👍 👎", "thumbs_up thumbs_down", "Positive Negative", "like dislike"])
def test_a_feedback_buttons_words_are_scores(tmp_path, words):
    up, down = words.split()
    assert read(tmp_path, f"a,{up},", f"b,{down},") == [("a", 1), ("b", 0)]


def test_a_yes_among_stars_is_not_one_star(tmp_path):
    scores = read(tmp_path, "a,yes,", "b,false,", "c,4,", "d,1,", scale=(1, 5))
    assert scores == [("a", 1), ("b", 0), ("c", 0.75), ("d", 0)]
