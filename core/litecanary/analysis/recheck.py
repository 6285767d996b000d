"""What a rollout remembers of its steps back from full traffic."""

from msgspec import Struct

RECHECK_WEIGHT = 0.5  # whatever the stages: it compares fastest, and moves only half of the sessions
MOST_RECHECKS = 4  # then a person decides


class Recheck(Struct):
    """The latest step back."""

    cause: str  # how many calls failed
    usual_errors: float  # the baseline's rate before the first one, so that no outage raises the ceiling
    number: int = 1
    is_repeat: bool = False  # an earlier one found no outage
    saw_outage: bool = False
    is_running: bool = True

    def again(self, cause: str) -> "Recheck":
        return Recheck(cause, self.usual_errors, self.number + 1, self.is_repeat or not self.saw_outage)
