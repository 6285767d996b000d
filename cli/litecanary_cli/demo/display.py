"""What the demo shows: a live panel on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from textwrap import fill

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.history import Transition
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.reporting.stages import rollout_condition, stage_track
from litecanary_cli.demo.traffic import Application

PROGRESS_SECONDS = 10
WIDEST = 88
BAR = 30

_VERDICTS = {Verdict.PASS: "green", Verdict.BLOCK: "bold red", Verdict.INCONCLUSIVE: "yellow"}
# Fixed proportions, so that the columns keep still while the numbers change.
_COLUMNS = {"check": 9, "new vs old": 22, "difference [interval]": 23, "limit": 7, "verdict": 12}
_PHASES = {Phase.PROMOTED: "green", Phase.ROLLED_BACK: "red"}


class Display:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._width = min(console.width - 3, WIDEST)  # an echoed ^C that wraps would tear the panel
        self._began = self._last_line_at = time.monotonic()

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=True)
        self._last_line_at = time.monotonic()

    def step(self, step: Transition) -> None:
        ended = step.rollout and _PHASES.get(step.rollout.phase)
        self.say(f"{self._clock()}  {step.headline()}", f"bold {ended}" if ended else "")
        if ended:
            self.say(fill(step.reason, self._width, initial_indent=" " * 6, subsequent_indent=" " * 6))

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        if self._console.is_terminal:
            with self._console.status(text):
                yield
        else:
            self.say(f"{text}...")
            yield

    @contextmanager
    def following(self, application: Application) -> Iterator[Callable[[Rollout], None]]:
        """Yields the function that draws a rollout. Its last drawing stays."""
        if self._console.is_terminal:
            with Live(console=self._console, auto_refresh=False) as live:
                yield lambda rollout: live.update(_panel(rollout, application, self._width), refresh=True)
        else:
            yield self._progress

    def _progress(self, rollout: Rollout) -> None:
        if time.monotonic() - self._last_line_at > PROGRESS_SECONDS:
            reason = rollout.reason.partition("\n")[0]
            self.say(f"{self._clock()}  {sum(rollout.requests.values()):,} requests; {reason}")

    def _clock(self) -> str:
        return "{}:{:02}".format(*divmod(int(time.monotonic() - self._began), 60))


def _panel(rollout: Rollout, application: Application, width: int) -> Panel:
    colour = _PHASES.get(rollout.phase, "cyan")
    parts: list[RenderableType] = [_share(rollout, colour), "", _checks(rollout)]
    if rollout.phase.live:
        parts += ["", Text(rollout.reason.partition("\n")[0], "dim", no_wrap=True, overflow="ellipsis")]
    requests = rollout.requests
    return Panel(
        Group(*parts),
        title=Text(f"{rollout.candidate.name} vs {rollout.baseline.name}: {rollout_condition(rollout)}"),
        subtitle=f"requests {requests['candidate']:,} vs {requests['baseline']:,}; "
        f"errors that the application saw: {application.errors:,}",
        title_align="left",
        subtitle_align="left",
        border_style=colour,
        width=width,
    )


def _share(rollout: Rollout, colour: str) -> Text:
    filled = round(rollout.weight * BAR)
    stages = [
        Text(f" {step.name} ", f"reverse {colour}" if step.is_latest else "dim")
        for step in stage_track(rollout)
    ]
    bar = ("█" * filled, colour), ("░" * (BAR - filled), "dim")
    return Text.assemble("traffic ", *bar, f" {rollout.weight:4.0%}    ", Text("›", "dim").join(stages))


def _checks(rollout: Rollout) -> Table:
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="dim", expand=True)
    for header, width in _COLUMNS.items():
        table.add_column(header, ratio=width, no_wrap=True)
    for check in rollout.checks:
        if check.enforced and check.name != "split":  # the split is in the bar above
            estimate = check.estimate_text().replace(" points", "")
            verdict = Text(check.verdict, _VERDICTS[check.verdict])
            table.add_row(check.name, check.arms_text(), estimate, _limit(check), verdict)
    return table


def _limit(check: CheckResult) -> str:
    """On the scale of the interval beside it."""
    if check.limit is None:
        return ""
    return f"{check.limit * 100:+.1f}" if check.scale == "difference" else f"{check.limit:+.0%}"
