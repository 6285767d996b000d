import zipfile
from datetime import date

import pytest
from openpyxl import Workbook

from litecanary.errors import InputError
from litecanary_gate import gate, read_results
from litecanary_gate.evaluation.dataset import read_set
from litecanary_gate.readers.tabular import workbook
from tests.gate.builders import scores_by_id

SCORES = [["id", "score"], ["a", 1], ["b", 0]]


@pytest.fixture
def save(tmp_path):
    def save_sheets(name, change=lambda book: None, **sheets):
        book = Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / name)
        return tmp_path / name

    return save_sheets


def test_results_are_read_from_under_a_title_and_beside_notes(save):
    rows = [["March run"], [], ["ID", "Score", "Latency ms"], [7, True, 980], [8, 0.5, 1.125], [9], []]
    results = read_results(save("a.xlsx", notes=[["Graded on Monday"]], results=rows))
    assert scores_by_id(results) == [("7", 1), ("8", 0.5), ("9", None)]
    assert results.latency[:2].tolist() == pytest.approx([0.98, 0.001125])


def test_a_set_has_the_version_of_its_csv(save, write):
    rows = [["input", "expected"], ["2+3?", 5], ["Half?", 0.5], ["When?", date(2026, 3, 1)], ["So?", True]]
    path = save("set.xlsx", lambda book: setattr(book["set"]["B3"], "number_format", "0%"), set=rows)
    text = write("set.csv", "input,expected\n2+3?,5\nHalf?,50%\nWhen?,2026-03-01\nSo?,TRUE\n")
    assert read_set(path, "contains").hash == read_set(text, "contains").hash


def test_audit_labels_give_the_report_of_their_csv(save, write):
    runs = write("a.csv", "id,score\na,1\nb,0\n"), write("b.csv", "id,score\na,1\nb,1\n")
    book = save("audit.xlsx", audit=[["id", "baseline", "candidate"], ["a", 1, 0], ["b", 1, 1]])
    text = write("audit.csv", "id,baseline,candidate\na,1,0\nb,1,1\n")
    assert gate(*runs, audit=book).to_dict() == gate(*runs, audit=text).to_dict() != gate(*runs).to_dict()


def test_one_of_two_tables_is_never_picked_silently(save):
    with pytest.raises(InputError, match=r"several sheets .*old, new"):
        read_results(save("a.xlsx", old=SCORES, new=SCORES))
    hidden = save(
        "b.xlsx", lambda book: setattr(book["old"], "sheet_state", "hidden"), old=SCORES, new=SCORES[:2]
    )
    assert read_results(hidden).ids == ["a"]


def test_a_faulty_cell_is_named_by_its_row(save):
    with pytest.raises(InputError, match="line 5, column score: '#DIV/0!'"):
        read_results(save("a.xlsx", results=[*SCORES, [], ["c", "#DIV/0!"]]))


def test_a_damaged_workbook_is_an_error(save, write):
    whole = save("a.xlsx", results=SCORES)
    with zipfile.ZipFile(emptied := write("b.xlsx", b""), "w") as archive:
        archive.writestr("xl/workbook.xml", "<")
    for path in emptied, write("c.xlsx", whole.read_bytes()[:500]):
        with pytest.raises(InputError, match="is damaged"):
            read_results(path)


@pytest.mark.parametrize("limit", ["MAX_CELLS", "MAX_DOCUMENT_BYTES"])
def test_a_workbook_past_a_limit_is_an_error(save, monkeypatch, limit):
    monkeypatch.setattr(workbook, limit, 5)
    with pytest.raises(InputError, match="the limit of"):
        read_results(save("a.xlsx", results=SCORES))
