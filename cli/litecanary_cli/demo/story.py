"""The demo's two releases. It only starts them: the controller decides how they end."""

import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import NamedTuple

import yaml

from litecanary.config.manifest import Manifest
from litecanary.config.policy import Policy
from litecanary.models.actor import Actor
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.services.apply import apply_manifest
from litecanary.services.rollouts import StartRequest, start
from litecanary.services.status import known_state
from litecanary.store import Store
from litecanary_cli.demo import scenario
from litecanary_cli.demo.display import Display
from litecanary_cli.demo.provider import scripted_provider
from litecanary_cli.demo.scenario import ALIAS
from litecanary_cli.demo.system import throwaway_system
from litecanary_cli.demo.traffic import Application, a_sum_in_json
from litecanary_cli.local.redis_server import find_server

USERS, PACE_SECONDS = 12, 0.4  # 30 requests a second, whichever version answers
REFRESH_SECONDS = 0.25
ACTOR = Actor("demo", verified=True)
TIMEOUT_SECONDS = 300  # for each release; several times what it takes, for a slow machine


class Release(NamedTuple):
    candidate: str
    about: str
    expected: Phase
    is_rated: bool  # the application sends feedback meanwhile


RELEASES = (
    Release(scenario.BAD, "is faster and cheaper, but often breaks its JSON", Phase.ROLLED_BACK, False),
    Release(scenario.GOOD, "is more often right, faster and cheaper", Phase.PROMOTED, True),
)


def run_demo(display: Display) -> bool:
    """Whether each release ended as expected, with no error for the application."""
    _introduce(display)
    with ExitStack() as stack:
        redis = Path(find_server() or "fakeredis").name
        with display.waiting(f"starting a scripted provider, {redis}, the controller and LiteLLM"):
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="litecanary-demo-")))
            provider = stack.enter_context(scripted_provider(scenario.SCRIPT, log=folder / "provider.log"))
            system = stack.enter_context(throwaway_system(folder, scenario.litellm_config(provider.api_base)))
            manifest = Manifest.parse({"aliases": {ALIAS: {"policy": yaml.safe_load(scenario.POLICY)}}})
            apply_manifest(system.store, ACTOR, manifest)
            application = Application(system.gateway, system.key, ALIAS, a_sum_in_json, feedback=False)
            stack.enter_context(application.busy(USERS, PACE_SECONDS))
        display.say(f"While it runs, the status page is at {system.status_page}")
        rollouts = [_release(release, system.store, application, display) for release in RELEASES]
    return _conclude(rollouts, application, display)


def _introduce(display: Display) -> None:
    policy = Policy.parse(yaml.safe_load(scenario.POLICY))
    display.say("litecanary demo", "bold")
    display.say(
        f'An application asks the model "{ALIAS}" for sums in JSON, with the OpenAI SDK.\n'
        "Two candidates are released behind that name, under this policy:\n"
    )
    display.say(indent(scenario.POLICY, "  "), "cyan")
    display.say(
        "A stage ends when each interval is clear of its limit. The limits narrow to\n"
        "these margins as the share grows. A candidate at a margin is promoted at most\n"
        f"{policy.false_promotion:.0%} of the time; one as good as the baseline is rolled back "
        f"at most {policy.false_rollback:.0%}.\n"
    )


def _release(release: Release, store: Store, application: Application, display: Display) -> Rollout:
    display.say(f"\n{release.candidate} {release.about}.", "bold")
    application.feedback = release.is_rated
    display.say(f"The application {'rates each answer' if release.is_rated else 'sends no feedback at all'}.")
    display.say(f"$ litecanary start {ALIAS} {release.candidate}", "cyan")
    shown, deadline = len(list(store.history(ALIAS))), time.monotonic() + TIMEOUT_SECONDS
    start(store, ACTOR, StartRequest(ALIAS, release.candidate))
    with display.following(application) as draw:
        while True:
            rollout = known_state(store, ALIAS).rollout
            assert rollout
            for step in list(store.history(ALIAS))[::-1][shown:]:
                display.step(step)
                shown += 1
            draw(rollout)
            if not rollout.phase.live:
                return rollout
            if time.monotonic() > deadline:
                raise TimeoutError(f"the demo gave up, at: {application.last_error or rollout.reason}")
            time.sleep(REFRESH_SECONDS)


def _conclude(rollouts: list[Rollout], application: Application, display: Display) -> bool:
    as_expected = all(
        ours.phase is release.expected for ours, release in zip(rollouts, RELEASES, strict=True)
    )
    display.say()
    for rollout in rollouts:
        name, end = rollout.candidate.name, rollout.phase.replace("_", " ")
        display.say(f"{name} gave {application.answers[name]:,} answers and was {end}.")
    display.say(
        f"The application got {application.answers.total():,} answers and {application.errors:,} errors."
    )
    if not as_expected or application.errors:
        display.say(f"That is not how the demo should end. {application.last_error}", "bold red")
        return False
    display.say("With your own models: litecanary up --config litellm.yaml", "bold")
    return True
