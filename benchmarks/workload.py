"""A Redis, a rollout with every check on, and traffic for it."""

import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import structlog

from litecanary.models.answers import TRAIT_BITS
from litecanary.models.events import OutcomeRow
from litecanary.store import command_queue, connect
from litecanary_cli.local.processes import free_port, running
from tests.support.servers import eventually, redis_server

LITECANARY = str(Path(sys.executable).with_name("litecanary"))
SLICES = ["billing", "shipping", "refunds", "other"]
# The stage outlasts the benchmark, and the error rates are so low that chance will not end it.
EVERY_CHECK = {
    "stages": [25, 100],
    "min_stage_time": "24h",
    "false_rollback": 1e-6,
    "checks": {"first_content": "on", "output_length": "on", "slices": {"names": SLICES}},
}

structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))


@contextmanager
def scratch_redis():
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as server:
        yield server.url, Path(folder)


@contextmanager
def controller_process(url, folder):
    command = [LITECANARY, "controller", "--port", str(free_port())]
    options = {"env": {"LITECANARY_REDIS_URL": url}, "log": folder / "controller.log"}
    with running("controller", command, ready=connect(url).has_leader, **options) as process:
        yield process


def start(store, alias, candidate="support-v2", policy=EVERY_CHECK):
    fields = {"action": "start", "alias": alias, "candidate": candidate, "policy": json.dumps(policy)}
    reply = eventually(
        lambda: command_queue.reply_to(store.redis, command_queue.queue(store.redis, fields), 30)
    )
    assert reply.ok, reply.message


def outcomes(random, route, count, since, rate, *, sessions=False):
    """Both versions alike: 1% errors, 2% refusals, and log-normal lengths and waits."""
    unit = (
        random.integers(1, max(count // 5, 2), count) + random.integers(2**40)
        if sessions
        else np.zeros(count, int)
    )
    draw = (unit * 0.6180339887498949) % 1 if sessions else random.random(count)
    output = random.lognormal(5, 0.8, count).astype(int) + 1
    columns = zip(
        (draw < route.weight).tolist(),
        (since + np.arange(count) / rate).tolist(),
        random.random(count).tolist(),
        ((0.3 + 0.02 * output) * random.lognormal(0, 0.25, count)).round(4).tolist(),
        random.lognormal(-1, 0.4, count).round(4).tolist(),
        random.lognormal(6.5, 1, count).astype(int).tolist(),
        output.tolist(),
        unit.tolist(),
        random.choice(SLICES, count).tolist(),
        strict=True,
    )
    return [
        OutcomeRow(
            *(route.alias, (route.candidate if candidate else route.baseline).name, route.rollout),
            *(route.revision, route.weight, candidate, started, "timeout" if luck < 0.01 else "", latency),
            *(first, asked, answered, (asked + 4 * answered) / 1e6, luck > 0.98, session, name),
            request_id=f"lc1_{started:.6f}" * 5 if luck < 0.01 or luck > 0.98 or candidate else "",
            flags={"malformed": False},
            traits=TRAIT_BITS["opens_word" if asked % 2 else "opens_symbol"],
            characters=4 * answered,
            billed_cost=(0.6 * asked + 4 * answered) / 1e6,
            cached_tokens=asked // 2,
            provider_model="gpt-new-2026-01-01" if candidate else "gpt-old-2025-01-01",
            model_source="5f3a9c01" if candidate else "b27e44d8",
        )
        for candidate, started, luck, latency, first, asked, answered, session, name in columns
    ]
