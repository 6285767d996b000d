"""`litecanary eval`."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from litecanary.common.wording import counted
from litecanary.lifecycle.release_records import SHORT
from litecanary_cli.gateway_access import gateway_client
from litecanary_cli.options import LOCAL_GATEWAY, Alias, Concurrency, GatewayUrl, JudgePath, Timeout
from litecanary_cli.output.progress import showing_progress
from litecanary_cli.output.terminal import console, say, warn
from litecanary_cli.yaml_files import read_yaml
from litecanary_gate.evaluation import Evaluation, JudgeFile, ResultsFile, read_set
from litecanary_gate.evaluation.graders import NAMES
from litecanary_gate.text import some

UNSCORED = 3  # the exit code, as for the gate's INCONCLUSIVE


def eval(
    dataset: Annotated[Path, typer.Argument(metavar="SET", help="The examples, as CSV or JSON Lines.")],
    alias: Alias,
    versions: Annotated[
        list[str], typer.Argument(help="The versions to run, usually the baseline and the candidate.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for each version's results.")] = Path("results"),
    grader: Annotated[
        str | None, typer.Option(help=f"The grader for rows that name none: {', '.join(NAMES)}.")
    ] = None,
    judge: JudgePath = None,
    pairwise: Annotated[
        bool, typer.Option("--pairwise", help="Have the judge pick the better of two answers.")
    ] = False,
    repeats: Annotated[int, typer.Option(min=1, max=1000, help="How often to run each example.")] = 1,
    concurrency: Concurrency = 8,
    timeout: Timeout = 120,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="When resuming, repeat the calls that failed.")
    ] = False,
    url: GatewayUrl = LOCAL_GATEWAY,
) -> None:
    """Run an evaluation set against versions of an alias. Run it again to resume.

    It needs a key for the gateway. Put the admin key in LITECANARY_ADMIN_KEY or LITELLM_MASTER_KEY,
    or your team's key in LITECANARY_GATEWAY_KEY.
    """
    examples = read_set(dataset, grader or ("judge" if judge else None))
    if examples.unused_columns:
        warn(f"warning: {dataset} has columns that are not used: {some(examples.unused_columns)}")
    screen = console(stderr=True)
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=screen, transient=True)
    task = bar.add_task("evaluating", total=None)
    judging = JudgeFile.parse(read_yaml(judge), str(judge)).settings() if judge else None
    evaluation = Evaluation(
        dataset=examples,
        alias=alias,
        versions=versions,
        folder=out,
        judge=judging,
        gateway=gateway_client(url, alias, versions, timeout, judging.model if judging else None),
        pairwise=pairwise,
        repeats=repeats,
        concurrency=concurrency,
        retry_failed=retry_failed,
        on_warning=lambda text: warn(f"warning: {text}"),
        on_progress=lambda done, total: bar.update(task, completed=done, total=total),
    )
    say(f"{dataset}: {counted(len(examples.examples), 'example')}, version {examples.hash[:SHORT]}")
    with showing_progress(bar):
        files = evaluation.run()
    for file in files:
        _summarise(file)
    if any(file.unscored for file in files):
        raise typer.Exit(UNSCORED)


def _summarise(file: ResultsFile) -> None:
    header = file.header
    score = f"{fmean(file.scores.values()):.1%}" if file.scores else "no score"
    results = counted(len(file.scores), "result")
    say(f"{header.version} ({(header.version_hash or '')[:SHORT]}): {score} on {results}, in {file.path}")
    if header.judge and (objection := file.judge_trust.objection):
        say(f"  On its answers, {objection}")
    if file.failed:
        (example, _), error = min(file.failed.items())
        say(f"  {len(file.failed):,} failed and scored 0; --retry-failed repeats them. On {example}: {error}")
    if file.unscored:
        row = file.unscored[min(file.unscored)]
        say(f"  {len(file.unscored):,} unscored; the next run tries them again. On {row.id}, {row.note}")
