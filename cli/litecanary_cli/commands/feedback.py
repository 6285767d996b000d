"""`litecanary feedback`: scores from a file."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from litecanary.client import open_client
from litecanary.errors import InputError
from litecanary.models.scores import NotTaken
from litecanary.services.feedback import submit_scores
from litecanary_cli.options import Alias, AsJson
from litecanary_cli.output.terminal import say, say_json

SCORES_A_CALL = 2_000
EXAMPLES = 5
NOTHING_TAKEN = 2
_REASONS = {
    NotTaken.NO_ID: "no id",
    NotTaken.BAD_SCORE: "no number, or one outside the scale",
    NotTaken.UNKNOWN_NAME: "a name other than {signals}; map it with --name THEIRS=quality",
    NotTaken.UNKNOWN_ID: "an id that this alias did not serve, or that is no longer kept",
    NotTaken.SHARED_ID: "an id that several teams have used; choose one with --team",
    NotTaken.TOO_OLD: "a request older than 48 hours",
    NotTaken.REPLACED: "a later score for the same answer",
}


def feedback(
    alias: Alias,
    file: Annotated[Path, Argument(help="CSV, JSON Lines or .xlsx, such as a Langfuse export of scores.")],
    name: Annotated[
        list[str] | None,
        Option(metavar="THEIRS=SIGNAL", help="Map a score name in the file to a signal. Repeatable."),
    ] = None,
    scale: Annotated[
        str, Option(metavar="WORST:BEST", help="The range of `quality` and --name scores, such as 1:5.")
    ] = "",
    team: Annotated[
        str | None, Option(help="Match only requests from the LiteLLM team with this id.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send the scores in FILE as feedback. Exits 2 if none of them is accepted."""
    from litecanary_cli.score_file import read_scores

    rows, client = read_scores(file, dict(map(_renaming, name or [])), _scale(scale)), open_client()
    taken = evidence = 0
    lines: defaultdict[NotTaken, list[int]] = defaultdict(list)
    for start in range(0, len(rows), SCORES_A_CALL):
        part = rows[start : start + SCORES_A_CALL]
        receipt = client.call(submit_scores, alias, [score for _, score in part], team)
        taken, evidence = taken + receipt.taken, evidence + receipt.evidence
        for reason, positions in receipt.positions.items():
            lines[reason] += [part[position][0] for position in positions]
    if as_json:
        counts = {reason.value: len(found) for reason, found in lines.items()}
        say_json({"taken": taken, "evidence": evidence, "not_taken": counts})
    else:
        say(f"{alias}: took {taken:,} of {len(rows):,} scores; {evidence:,} count for a live rollout")
        for reason, found in lines.items():
            why = _REASONS[reason].format(signals=", ".join(receipt.signals))
            shown = ", ".join(map(str, sorted(found)[:EXAMPLES])) + ", ..." * (len(found) > EXAMPLES)
            say(f"  {len(found):,} not taken (line {shown}): {why}")
    if not taken:
        raise Exit(NOTHING_TAKEN)


def _renaming(option: str) -> tuple[str, str]:
    theirs, equals, signal = option.rpartition("=")
    return (theirs, signal) if equals else (option, "quality")


def _scale(option: str) -> tuple[float, float] | None:
    if not option:
        return None
    ends = re.fullmatch(r"(-?\d+(?:\.\d+)?):(-?\d+(?:\.\d+)?)", option)
    if not ends or float(ends[1]) == float(ends[2]):
        raise InputError(f"--scale {option!r}: write the worst score and the best, as in 1:5")
    return float(ends[1]), float(ends[2])
