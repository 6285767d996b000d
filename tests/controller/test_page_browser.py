"""The status page in Chromium."""

import json
import re
from urllib.parse import urlencode

import pytest

from litecanary.store import connect, keys
from litecanary_cli.local.processes import free_port
from tests.support import rollout_states
from tests.support.browser import PHONE, chromium
from tests.support.controller_harness import entry
from tests.support.page import MARKUP, NAME, served
from tests.support.servers import eventually, needs

pytestmark = needs("chromium")

IN_VIEW = """(() => {
  const box = document.querySelector(%r).getBoundingClientRect();
  return box.height > 0 && box.top >= 0 && box.bottom <= innerHeight;
})()"""
# The words, split at separators, that a line ends in the middle of.
BROKEN_WORDS = """(() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/[A-Za-z]+/g)) {
    const range = new Range();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
  }
  return broken;
})()"""
CLIPPED_LABELS = """[...document.querySelectorAll("svg text")].filter((label) => {
  const box = label.getBBox();
  return box.x < 0 || box.x + box.width > 360;
}).map((label) => label.textContent)"""


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    shared_browser.faults.clear()
    yield shared_browser
    shared_browser.open("about:blank")
    assert not shared_browser.faults


@pytest.fixture
def harness(real_harness):
    rollout_states.start_in_the_past(real_harness)
    real_harness.store.redis.call("PERSIST", keys.LEADER)
    return real_harness


def test_typed_text_stays_text_and_the_page_follows_changes_by_itself(harness, browser):
    harness.worker.models[NAME] = entry("marked-up")
    policy = json.dumps({"min_stage_time": 0, "approval_before": [100]})
    assert harness.command("start", candidate=NAME, by=NAME, reason=MARKUP, policy=policy).ok
    harness.serve_until(lambda rollout: rollout.stage == 1)
    with served(harness.store) as url:
        browser.open(f"{url}/?alias=support")
        assert browser.text("h1 .badge") == "running"
        harness.command("pause", reason=MARKUP)
        eventually(lambda: browser.text("h1 .badge") == "paused", 30)

    assert browser.run("document.title") == "support: paused · litecanary"
    assert browser.text(".stages").splitlines() == ["5%", "25%", "50%", "100% on approval"]
    assert browser.text("[aria-current='step']") == "25%"
    assert MARKUP in browser.text(".reason")
    started = browser.text(".steps li:last-child")
    assert f"started {NAME} at 5% by {NAME} (unverified)" in started and started.endswith(MARKUP)
    assert browser.run("document.querySelectorAll('main script, main img').length") == 0
    assert browser.run("document.querySelector('[data-check=errors] polygon.interval').points.length") >= 4
    loaded = browser.run("performance.getEntriesByType('resource').map((one) => one.name)")
    assert loaded and all(name.startswith(url) for name in loaded)


def test_it_goes_on_updating_under_a_selection_and_the_focus(harness, browser):
    harness.start()
    harness.serve(100)
    with served(harness.store) as url:
        browser.open(f"{url}/?alias=support")
        browser.run("document.querySelector('.foot a').focus({focusVisible: true})")
        browser.run("getSelection().selectAllChildren(document.querySelector('.version dd'))")
        first = browser.text("#as-of")
        assert harness.command("promote", reason="tested").ok
        eventually(lambda: browser.run("keepFresh()") or browser.text("#as-of") != first)

    assert browser.text("h1 .badge") == "promoted"
    assert browser.run("getSelection().toString()") == "support-v2"
    assert browser.run("document.activeElement.innerText") == "Full report"
    assert re.fullmatch(r"Data from \d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ", browser.text("#as-of"))


def test_a_banner_stays_in_view_when_the_controller_stops(harness, browser):
    harness.start()
    harness.serve(400)
    with served(harness.store) as url:
        browser.open(f"{url}/?alias=support", PHONE)
        assert not browser.run(IN_VIEW % "#offline") and not browser.run(IN_VIEW % "#banner")
        browser.run("scrollTo(0, 1500)")
        harness.store.redis.call("DEL", keys.LEADER)  # as a standby sees it
        browser.run("keepFresh()")
        assert browser.run(IN_VIEW % "#banner") and "No controller is leading" in browser.text("#banner")
        assert "no controller is running" in browser.text("#forecast")
    browser.run("keepFresh()")

    assert browser.run("scrollY") > 1000
    assert browser.run(IN_VIEW % "#offline") and browser.run(IN_VIEW % "#as-of")
    assert "all traffic to their baselines" in browser.text("#offline")
    assert browser.text("h1 .badge") == "running"


def test_the_last_state_stays_while_redis_is_down_even_through_a_reload(harness, browser):
    harness.start()
    store = connect(harness.url)
    reachable = store.redis
    with served(store) as url:
        browser.open(f"{url}/?alias=support")
        store.redis = connect(f"redis://127.0.0.1:{free_port()}").redis
        for look_again in (lambda: browser.run("keepFresh()"), lambda: browser.open(f"{url}/?alias=support")):
            look_again()
            assert "cannot use Redis" in browser.text("#banner") and "baselines" in browser.text("#banner")
            assert browser.text(".serving") == "support-v2 serves 5% of traffic, and support the rest."
            assert browser.text("#as-of").startswith("Data from")
        store.redis = reachable
        browser.run("keepFresh()")

    assert not browser.run(IN_VIEW % "#banner")


def test_a_phone_shows_long_names_long_reasons_and_extreme_values(harness, browser):
    alias, version = (
        "customer_support_assistant_production/europe",
        "anthropic.claude_sonnet_latest_with_cache",
    )
    harness.worker.models |= {name: entry(name) for name in (alias, version)}
    watched = {"cost": "watch", "latency": "watch"}
    rollout_states.start(harness, alias, version, stages=[25, 100], min_stage_time=600, checks=watched)
    for _ in range(4):
        rollout_states.emit(harness, 400, alias, cost=1e-9, latency=9000.0, output_tokens=90_000)
    harness.command("pause", alias=alias, reason="A customer reported a problem. " * 30)
    one = {"alias": alias, "rollout": harness.store.state(alias).rollout.id}
    with served(harness.store) as url:
        for query in (one, {}, {"alias": alias}):
            browser.open(f"{url}/?{urlencode(query)}", PHONE)
            assert browser.run("document.documentElement.scrollWidth") <= PHONE[0]
            assert browser.run(CLIPPED_LABELS) == []
            assert [word for word in browser.run(BROKEN_WORDS) if word.strip("abcdef")] == []  # hashes may

    assert browser.run("document.querySelectorAll('svg text').length") > 20
    assert browser.run("document.querySelector('.reason').offsetHeight") < PHONE[1] / 2
