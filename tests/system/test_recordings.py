"""Real models' recorded answers, with no labels and the defaults: replayed, and through the real proxy."""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
import yaml

from benchmarks.recordings import DEFAULTS, UNREAD, read_suite, replay
from litecanary.store import connect
from litecanary_cli.demo.provider import scripted_provider
from tests.support.gateway_stack import deployment, path_with_tests
from tests.support.installation import Installation
from tests.support.recorded_provider import lines

PAIRS = [
    ("tools", "gpt-4o-2024-08-06", "gpt-4-0613", "tools"),
    ("primes", "gpt-4-0314", "gpt-4-0613", "length"),
]


@pytest.mark.parametrize("suite", ["primes", "code"])
def test_gpt_4s_change_of_june_2023_is_held_and_only_by_reading_the_answers(public_data, suite):
    models = read_suite(public_data / "recordings" / suite)
    march, june = models["gpt-4-0314"], models["gpt-4-0613"]

    for seed in range(5):
        ending = replay(march, june, DEFAULTS, [seed])
        assert (ending.phase, ending.exposure <= 150) == ("held", True)
    assert replay(march, june, UNREAD, [0]).phase == "promoted"
    assert replay(march, march, DEFAULTS, [0]).phase == "promoted"


@pytest.fixture(scope="module")
def system(public_data, tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("recordings"), {"RECORDINGS": str(public_data / "recordings")}
    with (
        patch.dict(os.environ, env, PYTHONPATH=path_with_tests()),
        scripted_provider(module="tests.support.recorded_provider") as provider,
    ):
        system = Installation(folder, provider)
        names = [f"{suite}--{model}" for suite, *models, _ in PAIRS for model in models]
        system.config.write_text(
            yaml.safe_dump({"model_list": [deployment(n, provider.api_base) for n in names]})
        )
        try:
            system.up()
            yield system
        finally:
            system.down()


@pytest.mark.slow
@pytest.mark.parametrize(("suite", "baseline", "candidate", "aspect"), PAIRS)
def test_a_worse_model_is_held_by_the_real_proxy(system, public_data, suite, baseline, candidate, aspect):
    alias, candidate = f"{suite}--{baseline}", f"{suite}--{candidate}"
    requests = [line["request"] for line in lines(public_data / "recordings" / suite / "requests.jsonl")]
    store, draws = connect(system.redis_url), random.Random(0)

    def ask(number):
        create = system.openai.chat.completions.with_raw_response.create
        return create(model=alias, seed=number, **requests[number]).headers.get("x-litecanary-version")

    def versions(count):
        with ThreadPoolExecutor(8) as pool:
            return set(pool.map(ask, draws.choices(range(len(requests)), k=count)))

    system.litecanary("start", alias, candidate)
    for _ in range(60):
        if store.state(alias).rollout.phase == "running":
            versions(100)

    status = system.status(alias)
    print(status["reason"])
    assert (status["phase"], status["weight"]) == ("held", 0), status["reason"]
    assert aspect in status["changed_aspects"]
    assert versions(100) == {alias}
    listed = map(json.loads, system.litecanary("failures", alias).splitlines())
    assert candidate in {row["version"] for row in listed if row["cause"].startswith("changed_")}

    assert "at 5%" in system.litecanary("accept", alias)
    assert candidate in versions(300)
