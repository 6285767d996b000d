"""When to evaluate the evidence. It costs far more than counting a row, and a delay is safe."""

import math

from msgspec import Struct

LONGEST_WAIT = 1.0  # seconds
MOST_UNEVALUATED = 100  # rows
GROWTH = 50  # an evaluation is also due when the candidate's rows have grown by this fraction


class Schedule(Struct):
    """New rows are evaluated at once if the candidate failed or a check is near BLOCK, and otherwise soon."""

    due: float = -math.inf
    evaluated_at: float = -math.inf
    unevaluated: int = 0
    candidate_rows: int = 0
    enough: int = 0  # candidate rows that need no evaluation
    close_call: bool = False  # a check was near BLOCK at the last evaluation

    def note(self, rows: int, candidates: int, *, urgent: bool) -> None:
        self.unevaluated += rows
        self.candidate_rows += candidates
        has_grown = self.candidate_rows > self.enough or self.unevaluated >= MOST_UNEVALUATED
        if urgent or self.close_call or has_grown:
            self.hurry()
        else:
            self.due = min(self.due, self.evaluated_at + LONGEST_WAIT)

    @property
    def is_urgent(self) -> bool:
        return self.due == -math.inf

    def hurry(self) -> None:
        self.due = -math.inf

    def done(self, now: float, due: float, *, close_call: bool) -> None:
        self.due, self.evaluated_at, self.unevaluated, self.close_call = due, now, 0, close_call
        self.enough = self.candidate_rows + self.candidate_rows // GROWTH
