import numpy as np

from litecanary.models.answers import DEFECT_CODES
from litecanary.models.events import OutcomeRow
from litecanary_controller.ingest.outcomes import OutcomeColumns


def test_each_answers_class_reaches_the_canary():
    def row(defect):
        flags = {} if defect is None else {"malformed": bool(defect)}
        return OutcomeRow("a", "v", "r", 1, 0.5, True, 0.0, "", 1.0, flags=flags, defect=defect or "")

    rows = [row(defect) for defect in ("", "bad_json", None, "of_a_newer_gateway", "cut_off")]
    outcomes = OutcomeColumns.of(rows).outcomes()

    codes = outcomes.table[outcomes.columns.index("defect")]
    np.testing.assert_array_equal(codes, [0, DEFECT_CODES["bad_json"], np.nan, 0, DEFECT_CODES["cut_off"]])
