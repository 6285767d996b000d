"""`litecanary compare` and `litecanary review`."""

import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar

from litecanary.client import BaseClient, open_client
from litecanary.common.hashing import digest
from litecanary.config.base import overlay
from litecanary.config.parameters import check_judge_parameters
from litecanary.config.policy import Policy
from litecanary.errors import InputError, NotFound
from litecanary.grading.judge import JudgeSettings
from litecanary.services import publishing
from litecanary.services.capture import read_capture
from litecanary.services.identity import system_login
from litecanary.services.status import plan_inputs
from litecanary.services.tokens import whoami
from litecanary_cli.commands.gate import EXIT_CODES
from litecanary_cli.gateway_access import gateway_client
from litecanary_cli.options import (
    LOCAL_GATEWAY,
    Alias,
    AsJson,
    Concurrency,
    GatewayUrl,
    JudgePath,
    PolicyChanges,
    Timeout,
    policy_changes,
)
from litecanary_cli.output.progress import showing_progress
from litecanary_cli.output.terminal import console, say_drawn, say_json, warn
from litecanary_cli.yaml_files import read_yaml
from litecanary_gate.comparison import text_report
from litecanary_gate.comparison.folder import Folder, Setup
from litecanary_gate.comparison.pages import write_page
from litecanary_gate.comparison.pairs import CandidatePairs
from litecanary_gate.comparison.report import build_report, sealed_record
from litecanary_gate.comparison.requests import RequestSet, collect, read_requests
from litecanary_gate.comparison.review import Review
from litecanary_gate.comparison.review_server import ReviewServer
from litecanary_gate.comparison.runner import Progress, Replay
from litecanary_gate.evaluation import JudgeFile
from litecanary_gate.output.release_record import write_record

MAX_CANDIDATES = 20
LOGGED_EVERY = 500  # conversations between lines of progress, where there is no terminal


def compare(
    alias: Alias,
    versions: Annotated[
        list[str], typer.Argument(help="The candidates: registered versions, or any model_name.")
    ],
    requests: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file of past requests. By default, the captured requests."),
    ] = None,
    judge: JudgePath = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the results. By default, one under comparisons/."),
    ] = None,
    json: AsJson = False,
    policy: PolicyChanges = "",
    max_spend: Annotated[
        float | None,
        typer.Option(min=0, help="The most to spend, in dollars. By default, background.max_spend."),
    ] = None,
    concurrency: Concurrency = 8,
    timeout: Timeout = 120,
    url: GatewayUrl = LOCAL_GATEWAY,
) -> None:
    """Compare versions by replaying past requests. Run it again to resume.

    Exits 0 if a candidate passes, 1 if all are blocked, 2 on bad input and 3 otherwise.
    """
    client = open_client()
    setup, rules = _setup(client, alias, versions, policy)
    settings = _judge(judge, rules)
    folder = Folder.resume(out or _default_folder(setup, requests), setup)
    past = read_requests(requests, (alias, setup.baseline.name)) if requests else _captured(client, folder)
    names = [version.name for version in (setup.baseline, *setup.candidates)]
    cap = rules.background.max_spend if max_spend is None else max_spend
    screen = console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    bar = ProgressBar(*columns, console=screen, transient=True)
    task, logged = bar.add_task("", total=None), {0}

    def show(progress: Progress) -> None:
        spend = f"{progress.spend.calls:,} calls, ${progress.spend.dollars:,.2f} of ${cap:g}"
        bar.update(task, completed=progress.done, total=progress.total, description=spend)
        if not screen.is_terminal and progress.done // LOGGED_EVERY not in logged:
            logged.add(progress.done // LOGGED_EVERY)
            warn(f"{progress.done:,} of at most {progress.total:,} replayed: {spend}")

    comparison = Replay(
        gateway=gateway_client(url, alias, names, timeout, settings.model if settings else None),
        folder=folder,
        setup=setup,
        requests=past,
        judge=settings,
        max_spend=cap,
        max_calls=rules.background.max_calls,
        concurrency=concurrency,
        on_progress=show,
    )
    warn(f"replaying up to {len(past.requests):,} requests, for at most ${cap:g}, into {folder.path}")
    with showing_progress(bar):
        candidates = comparison.run()
    _conclude(folder, candidates, json)


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `compare` wrote.")],
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port. By default, any free port.")
    ] = 0,
    json: AsJson = False,
) -> None:
    """Judge a comparison's answers yourself, in a browser.

    You pick the better of two anonymous answers until there is a verdict. The exit codes are the same
    as for `compare`.
    """
    choices = Review(Folder.open(folder))
    with ReviewServer(choices, port) as server:
        warn(f"review at {server.url}\nEach choice is saved at once. Finish there, or with Ctrl-C.")
        if console(stderr=True).is_terminal:
            webbrowser.open(server.url)
        with suppress(KeyboardInterrupt):
            server.serve_forever(0.1)
    _conclude(choices.folder, choices.candidates, json)


def _setup(client: BaseClient, alias: str, versions: list[str], policy: str) -> tuple[Setup, Policy]:
    if len(versions) > MAX_CANDIDATES:
        raise InputError(f"at most {MAX_CANDIDATES} candidates can be compared at once")
    changes = policy_changes(policy)
    check_judge_parameters(changes)
    stated = overlay(client.call(plan_inputs, alias).policy, changes)
    rules, baseline = Policy.parse(stated), client.call(publishing.subject, alias)
    named = (client.call(publishing.subject, alias, name) for name in versions)
    # The baseline may be listed among the versions, as it is for `eval`.
    candidates = list({one.hash: one for one in named if one.hash != baseline.hash}.values())
    if not candidates:
        raise InputError(f"{versions[0]} is the same as the baseline, {baseline.name}: nothing to compare")
    if any(one.name == baseline.name for one in candidates):
        raise InputError(f"{baseline.name} is also the baseline's name: register it under a new one")
    setup = Setup(
        alias=alias,
        baseline=baseline,
        candidates=candidates,
        policy=stated,
        changes=changes,
        slices=rules.checks.slices.names,
        resolved={
            one.name: client.call(publishing.resolved_version, alias, one.name)
            for one in (baseline, *candidates)
        },
    )
    return setup, rules


def _judge(path: Path | None, rules: Policy) -> JudgeSettings | None:
    if path:
        return JudgeFile.parse(read_yaml(path), str(path)).settings()
    return JudgeSettings(rules.judge.model, rules.judge.rubric, rules.judge.params) if rules.judge else None


def _default_folder(setup: Setup, requests: Path | None) -> Path:
    """The same for the same command, until a version changes."""
    hashes = [setup.baseline, sorted(setup.candidates, key=lambda one: one.hash)]
    return Path("comparisons", digest([setup.alias, hashes, requests and str(requests.resolve())])[:8])


def _captured(client: BaseClient, folder: Folder) -> RequestSet:
    """With those that were replayed before, and have since left the capture."""
    try:
        captured = client.call(read_capture, folder.setup.alias)
    except NotFound as error:
        if folder.requests:
            return RequestSet(list(folder.requests.values()))
        raise NotFound(f"{error}; or pass --requests FILE") from None
    try:
        found = collect(enumerate(map(msgspec.structs.asdict, captured), 1))
    except InputError as error:
        raise InputError(f"the capture of {folder.setup.alias}: {error}") from None
    found.requests = list(({one.key: one for one in found.requests} | folder.requests).values())
    return found


def _conclude(folder: Folder, candidates: list[CandidatePairs], json: bool) -> None:
    report = build_report(folder, candidates)
    write_page(folder, report, candidates)
    if json:
        say_json(report)
    else:
        say_drawn(lambda width: text_report.terminal(report, width))
    # An INCONCLUSIVE record would forbid the live rollout that could settle it, so it is only written.
    needs_name = any(found.is_decided for found in report.candidates)
    try:
        author = open_client().call(whoami).name if needs_name else system_login()
        for found in report.candidates:
            write_record(Path(found.record), sealed := sealed_record(folder, found, author or "unknown"))
            if found.is_decided:
                published = open_client().call(publishing.publish, sealed)
                warn(f"{published.record.line()}; {published.line()}")
    except InputError as error:
        raise InputError(f"the result is not published ({error}); run the same command again") from None
    raise typer.Exit(EXIT_CODES[report.verdict])
