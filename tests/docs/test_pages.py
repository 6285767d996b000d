"""Follows the README and every docs page, word for word, against a real gateway and controller.

`sh` and `python` blocks are run. A block that starts with a comment naming a file is saved under that name.
`console` blocks need Docker, a cluster or a terminal of their own.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from litecanary.store import connect, keys
from litecanary_cli.local.processes import free_port, running
from tests.support.cli_process import LITECANARY
from tests.support.gateway_stack import ADMIN_KEY, gateway_stack

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w-]+\.\w+)\n")
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
CONTROLLER_PORT = free_port()
RUNNABLE = [page for page in PAGES if RUNNERS.keys() & dict(BLOCK.findall(page.read_text()))]
RUNNABLE.remove(ROOT / "docs/tutorial.md")  # starts its own gateway: see test_tutorial.py


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    with gateway_stack(tmp_path_factory.mktemp("manual"), ["support", "support-v2", "judge"]) as stack:
        stack.redis.call("CONFIG SET", "appendonly", "yes")
        tie = {"TIE": {"answer": "Verdict: TIE"}}
        stack.provider.script({"judge": {"answer": "Verdict: PASS", "when": tie}})
        env = {
            "PATH": f"{Path(LITECANARY).parent}{os.pathsep}{os.environ['PATH']}",
            "LITECANARY_REDIS_URL": stack.redis_url,
            "LITECANARY_GATEWAY_URL": stack.url,
            "LITELLM_MASTER_KEY": ADMIN_KEY,
        }
        command = [LITECANARY, "controller", "--port", str(CONTROLLER_PORT)]
        ready = connect(stack.redis_url).has_leader
        with running("controller", command, ready=ready, env=env, log=stack.folder / "controller.log"):
            yield env


@pytest.fixture
def shell(environment):
    """Leaves `support` as each page expects to find it."""
    yield environment
    subprocess.run([LITECANARY, "rollback", "support"], env=environment, capture_output=True)
    redis = connect(environment["LITECANARY_REDIS_URL"]).redis
    kept = [key for prefix in (keys.RECORDS, keys.APPROVALS) for key in redis.call("KEYS", f"{prefix}*")]
    redis.call("DEL", keys.SETTINGS, keys.TOKENS, *kept)


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_its_commands_run(page, shell, tmp_path):
    (tmp_path / "config").symlink_to(ROOT / "config")
    for language, text in BLOCK.findall(page.read_text()):
        if language in RUNNERS:
            options = {"cwd": tmp_path, "env": shell, "capture_output": True, "text": True, "timeout": 120}
            done = subprocess.run(
                [*RUNNERS[language], text.replace(":9464", f":{CONTROLLER_PORT}")], **options
            )
            assert done.returncode == 0, text + done.stdout + done.stderr
        elif named := FILE_NAME.match(text):
            (tmp_path / named[1]).write_text(text[named.end() :])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
