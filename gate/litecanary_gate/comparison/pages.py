"""The report as one HTML file, and what the review page shares with it. Every value is escaped."""

from collections.abc import Iterator
from typing import NamedTuple

import jinja2
import msgspec

from litecanary.grading.judge import text_of
from litecanary_gate.comparison.folder import PERSON, Folder
from litecanary_gate.comparison.marking import Span, clipped, marked, readable
from litecanary_gate.comparison.pairs import CandidatePairs, DifferingPair
from litecanary_gate.comparison.report import PAGE, ComparisonReport
from litecanary_gate.output.rendering import cells, conclusion

MAX_SHOWN = 200  # differing pairs of each candidate
MAX_REQUEST = 20_000  # characters of each part of a request

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class ShownPair(NamedTuple):
    last_turn: tuple[str, str]  # the role and the text
    earlier: str
    parameters: str  # its tools, schema and the like
    answers: tuple[list[Span], list[Span]]  # the baseline's, then the candidate's

    @classmethod
    def of(cls, pair: DifferingPair, is_swapped: bool = False) -> "ShownPair":
        turns = [(str(message.get("role")), text_of(message)) for message in pair.request.conversation()]
        *earlier, (role, text) = turns
        spoken = ("messages", "input", "prompt", "system", "instructions", "store", "metadata")
        parameters = {name: value for name, value in pair.request.content().items() if name not in spoken}
        answers = [readable(pair.baseline), readable(pair.candidate)]
        return cls(
            (role, clipped(text, MAX_REQUEST)),
            clipped("\n\n".join(f"{role}: {text}" for role, text in earlier), MAX_REQUEST),
            clipped(msgspec.json.format(msgspec.json.encode(parameters)).decode(), MAX_REQUEST)
            * bool(parameters),
            marked(*(answers[::-1] if is_swapped else answers)),
        )


class _Labelled(NamedTuple):
    pair: ShownPair
    outcome: str
    by: str
    note: str


def write_page(folder: Folder, report: ComparisonReport, candidates: list[CandidatePairs]) -> None:
    shown = {pairs.version.name: list(_worst_first(pairs)) for pairs in candidates}
    page = TEMPLATES.get_template(PAGE).render(report=report, shown=shown, cells=cells, conclusion=conclusion)
    (folder.path / PAGE).write_text(page, encoding="utf-8")


def _worst_first(pairs: CandidatePairs) -> Iterator[_Labelled]:
    labels = pairs.labels()

    def outcome(pair: DifferingPair) -> str:
        if (label := labels.get(pair.request.key)) is None:
            return "no label"
        return "tie" if not label.loss else "worse" if label.loss > 0 else "better"

    order = ("worse", "better", "no label", "tie")
    for pair in sorted(pairs.differing, key=lambda pair: order.index(outcome(pair)))[:MAX_SHOWN]:
        label = labels.get(pair.request.key)
        by = "" if label is None else "a person" if label.by == PERSON else "the judge"
        yield _Labelled(ShownPair.of(pair), outcome(pair), by, label.note if label else "")
