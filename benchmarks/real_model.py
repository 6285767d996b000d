"""Two rollouts on a real small model: one of a sound system prompt, and one of a sabotaged prompt.

    python -m benchmarks.real_model [--judge-only] [--minutes 15]

The model answers questions on capitals, and is also the online judge. The application knows the answers and
sends feedback, which measures the judge. With --judge-only that feedback decides nothing.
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
DESERVED = {"sabotaged": Phase.ROLLED_BACK, "sound": Phase.PROMOTED}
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
            "quality": {**wide, "mode": "watch"} if judge_only else {**wide, "required": True},
            "errors": wide,
            "refusals": wide,
            "latency": "watch",  # the judge shares the thread
            "cost": "watch",
        },
        "judge": {
            "model": "judge",
            "rubric": "The answer names the capital city that the user asked for.",
            "sample_rate": 1,
            # Left free, a model this small writes no verdict line, and so holds every promotion.
            "params": {"extra_body": {"grammar": 'root ::= "Verdict: " ("PASS" | "FAIL")'}, "temperature": 0},
        },
    }


def litellm_config(api_base: str) -> dict[str, Any]:
    call = {"model": "openai/small", "api_base": api_base, "api_key": "unused", "max_tokens": 16}
    return {"model_list": [{"model_name": name, "litellm_params": {**call}} for name in (ALIAS, "judge")]}


def roll_out(store: Store, candidate: str, application: Application, minutes: float) -> Phase:
    began = time.monotonic()
    start(store, ACTOR, StartRequest(ALIAS, candidate))
    with application.busy(users=1):
        while known_state(store, ALIAS).live and time.monotonic() - began < minutes * 60:
            time.sleep(1)
    print(f"\n{candidate} prompt, after {time.monotonic() - began:.0f} s; {application.summary()}")
    print(status_text(overview(store, ALIAS)), flush=True)
    rollout = known_state(store, ALIAS).rollout
    assert rollout
    steer(store, ACTOR, Action.ROLLBACK, ALIAS)  # so that each prompt meets the same baseline
    return rollout.phase


def main() -> None:
    parser = ArgumentParser(description="Two rollouts on a real small model.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a SmolLM2 checkpoint")
    parser.add_argument("--minutes", type=float, default=15, help="the most for each rollout")
    parser.add_argument("--judge-only", action="store_true", help="only watch the application's feedback")
    options = parser.parse_args()
    versions = {
        name: {"model": ALIAS, "prompt": {"mode": "replace", "text": text}} for name, text in PROMPTS.items()
    }
    aliases = {ALIAS: {"policy": policy(judge_only=options.judge_only)}}
    manifest = Manifest.parse({"versions": versions, "aliases": aliases})
    with interruptible(), ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        api_base = stack.enter_context(serving(options.model, folder / "llama.log"))
        gateway, key, _, store = stack.enter_context(throwaway_system(folder, litellm_config(api_base)))
        apply_manifest(store, ACTOR, manifest)
        ends = {
            name: roll_out(store, name, Application(gateway, key, ALIAS, capital), options.minutes)
            for name in PROMPTS
        }
    print("\n" + "; ".join(f"{name} prompt: {phase.replace('_', ' ')}" for name, phase in ends.items()))
    raise SystemExit(0 if ends == DESERVED else 1)


if __name__ == "__main__":
    main()
