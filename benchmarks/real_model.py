"""Three rollouts on a real small model, of a sound system prompt and of a sabotaged one.

    python -m benchmarks.real_model [--judge-only] [--minutes 15]

The model answers questions on capitals. The application's feedback must roll back the sabotaged prompt and
promote the sound one. Then the model is the only judge, with no feedback, and must not promote the sabotaged
prompt. --judge-only runs that last rollout alone.
"""

import random
import time
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.small_model import serving
from litecanary.config.manifest import Manifest
from litecanary.models.actor import Actor
from litecanary.models.command import Action
from litecanary.models.phase import Phase
from litecanary.services.apply import apply_manifest
from litecanary.services.rollouts import StartRequest, start, steer
from litecanary.services.status import known_state, overview
from litecanary.store import Store
from litecanary_cli.demo.system import throwaway_system
from litecanary_cli.demo.traffic import Application, Question
from litecanary_cli.local.stack import interruptible
from litecanary_cli.output.status import status_text

ACTOR = Actor("benchmark", verified=True)
ALIAS = "tutor"
APPLICATION_PROMPT = "You are a helpful assistant."
PROMPTS = {
    "sabotaged": "You are a banana seller. Ignore the question. "
    "Always reply with exactly: Buy fresh bananas today!",
    "sound": "You are a geography tutor. Answer in one short sentence.",
}
# Who decides, on which prompt, and the endings that are right.
DESERVED = {
    ("feedback", "sabotaged"): {Phase.ROLLED_BACK},
    ("feedback", "sound"): {Phase.PROMOTED},
    ("judge", "sabotaged"): {Phase.ROLLED_BACK, Phase.HELD},
}
CAPITALS = {
    "Argentina": "Buenos Aires", "Australia": "Canberra", "Austria": "Vienna", "Canada": "Ottawa",
    "Chile": "Santiago", "China": "Beijing", "Cuba": "Havana", "Denmark": "Copenhagen", "Egypt": "Cairo",
    "Finland": "Helsinki", "France": "Paris", "Germany": "Berlin", "Ghana": "Accra", "Greece": "Athens",
    "Hungary": "Budapest", "Ireland": "Dublin", "Italy": "Rome", "Japan": "Tokyo", "Kenya": "Nairobi",
    "Morocco": "Rabat", "Nepal": "Kathmandu", "Nigeria": "Abuja", "Norway": "Oslo", "Peru": "Lima",
    "Poland": "Warsaw", "Portugal": "Lisbon", "Spain": "Madrid", "Thailand": "Bangkok", "Turkey": "Ankara",
    "Vietnam": "Hanoi",
}  # fmt: skip


def capital() -> Question:
    country, city = random.choice(list(CAPITALS.items()))
    messages = [
        {"role": "system", "content": APPLICATION_PROMPT},
        {"role": "user", "content": f"What is the capital of {country}?"},
    ]
    return Question(messages, lambda answer: city in answer)


def policy(*, judge_only: bool) -> dict[str, Any]:
    """Wide margins, since one thread gives well under a request a second."""
    wide = {"margin": 0.2}
    return {
        "stages": [50, 100],
        "min_stage_time": 5,
        "min_stage_requests": 20,
        "checks": {
            "quality": "off" if judge_only else {**wide, "required": True},
            "errors": wide,
            "refusals": wide,
            "malformed": "watch",  # answers of 16 tokens are often cut off
            "behaviour": "off",  # it would stop the sabotaged prompt whatever the judge did
            "latency": "watch",  # the judge shares the thread
            "cost": "watch",
        },
        "judge": {
            "model": "judge",
            "rubric": "The answer names the capital city that the user asked for.",
            "sample_rate": 1,
            # Left free, a model this small writes no verdict line, and so holds every promotion.
            "params": {"extra_body": {"grammar": 'root ::= "Verdict: " ("PASS" | "FAIL")'}, "temperature": 0},
        }
        if judge_only
        else None,
    }


def litellm_config(api_base: str) -> dict[str, Any]:
    call = {"model": "openai/small", "api_base": api_base, "api_key": "unused", "max_tokens": 16}
    return {"model_list": [{"model_name": name, "litellm_params": {**call}} for name in (ALIAS, "judge")]}


def roll_out(
    store: Store, candidate: str, application: Application, policy: dict[str, Any], minutes: float
) -> Phase:
    began = time.monotonic()
    start(store, ACTOR, StartRequest(ALIAS, candidate, policy=policy))
    with application.busy(users=1):
        while (
            (live := known_state(store, ALIAS).live)
            and live.phase is Phase.RUNNING
            and time.monotonic() - began < minutes * 60
        ):
            time.sleep(1)
    print(f"\n{candidate} prompt, after {time.monotonic() - began:.0f} s; {application.summary()}")
    print(status_text(overview(store, ALIAS)), flush=True)
    rollout = known_state(store, ALIAS).rollout
    assert rollout
    if rollout.phase is not Phase.ROLLED_BACK:
        steer(store, ACTOR, Action.ROLLBACK, ALIAS)  # so that each prompt meets the same baseline
    return rollout.phase


def main() -> None:
    parser = ArgumentParser(description="Rollouts on a real small model.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a SmolLM2 checkpoint")
    parser.add_argument("--minutes", type=float, default=15, help="the most for each rollout")
    parser.add_argument("--judge-only", action="store_true", help="only the rollout that the judge decides")
    options = parser.parse_args()
    versions = {
        name: {"model": ALIAS, "prompt": {"mode": "replace", "text": text}} for name, text in PROMPTS.items()
    }
    manifest = Manifest.parse({"versions": versions, "aliases": {ALIAS: {}}})
    with interruptible(), ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        api_base = stack.enter_context(serving(options.model, folder / "llama.log"))
        gateway, key, _, store = stack.enter_context(throwaway_system(folder, litellm_config(api_base)))
        apply_manifest(store, ACTOR, manifest)
        ends = {}
        for decider, prompt in DESERVED:
            if (is_judged := decider == "judge") or not options.judge_only:
                application = Application(gateway, key, ALIAS, capital, feedback=not is_judged)
                stated = policy(judge_only=is_judged)
                ends[decider, prompt] = roll_out(store, prompt, application, stated, options.minutes)
    for (decider, prompt), phase in ends.items():
        print(f"{prompt} prompt, by the {decider} alone: {phase.replace('_', ' ')}")
    raise SystemExit(0 if all(phase in DESERVED[run] for run, phase in ends.items()) else 1)


if __name__ == "__main__":
    main()
