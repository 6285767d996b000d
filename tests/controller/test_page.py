import json
import re
import subprocess
from contextlib import contextmanager
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest

from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.timeline import Estimate, Point, Timeline
from litecanary_cli.local.processes import free_port
from litecanary_controller.web.app import Response, view_route
from litecanary_controller.web.page.plot import BOTTOM, LEFT, RIGHT, TOP, plot_of
from litecanary_controller.web.page.views import HISTORY_ENTRIES, page_views
from litecanary_controller.web.server import listening
from tests.support.controller_harness import entry
from tests.support.controller_process import http
from tests.support.servers import needs

MARKUP = "</p><script>document.title='ran'</script><img src=x> & \"quoted\" {{ 7 * 7 }}"
NAME = "<b>a&b=c/d#\"e'</b>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self._tree = TreeBuilder()
        self.feed(html.strip())
        self.root = self._tree.close()

    def handle_starttag(self, tag, attributes):
        self._tree.start(tag, dict(attributes))
        if tag in ("meta", "link", "img"):
            self._tree.end(tag)

    def handle_endtag(self, tag):
        self._tree.end(tag)

    def handle_data(self, text):
        self._tree.data(text)

    def texts(self, path):
        return [" ".join("".join(element.itertext()).split()) for element in self.root.iterfind(f".//{path}")]


@contextmanager
def served(views):
    port = free_port()
    with listening("127.0.0.1", port, [view_route(path, view) for path, view in views.items()]):
        yield f"http://127.0.0.1:{port}"


def in_chromium(url, folder, seconds=1):
    """The document after that long on the browser's own clock."""
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--enable-logging=stderr"]
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += [f"--user-data-dir={folder}", f"--virtual-time-budget={seconds * 1000}", "--dump-dom"]
    done = subprocess.run(["chromium", *flags, url], capture_output=True, text=True, timeout=120, check=True)
    assert ":CONSOLE" not in done.stderr, "a script failed, or the page broke its own content policy"
    return Page(done.stdout)


def page_of(harness, **query):
    return Page(page_views(harness.store)["/"](query).body.decode())


@needs("chromium")
def test_a_browser_shows_the_rollout_keeps_text_as_text_and_follows_changes(real_harness, tmp_path):
    real_harness.ahead = -60  # each step takes a second, and the page plots only the past
    real_harness.restart()
    real_harness.worker.models[NAME] = entry("marked-up")
    policy = json.dumps({"min_stage_time": 0, "approval_before": [100]})
    assert real_harness.command("start", candidate=NAME, by=NAME, reason=MARKUP, policy=policy).ok
    real_harness.serve_until(lambda rollout: rollout.stage == 1)
    views = page_views(real_harness.store)
    running = views["/"]({"alias": "support"})
    real_harness.command("pause", reason=MARKUP)
    answers = [running]
    with served(views | {"/": lambda query: answers.pop() if answers else views["/"](query)}) as url:
        page = in_chromium(f"{url}/?alias=support", tmp_path, seconds=4)

    assert Page(running.body.decode()).texts("h1") == ["support running"]
    assert page.texts("h1") == ["support paused"] and page.texts("head/title") == [
        "support: paused · litecanary"
    ]
    assert page.texts("ol[@class='stages']/li") == ["5%", "25%", "50%", "100% on approval"]
    assert page.texts("li[@aria-current='step']") == ["25%"]
    assert MARKUP in page.texts("p[@class='reason typed']")[0]
    assert page.texts("ol[@class='card history']/li")[-1].endswith(f"started {NAME} at 5% by {NAME} {MARKUP}")
    assert not page.texts("main//script") and not page.texts("main//img")
    band = page.root.find(".//section[@data-check='errors']//polygon[@class='interval']")
    assert len(band.get("points").split()) >= 4
    links = [
        element.get(name) for element in page.root.iter() for name in ("src", "href") if element.get(name)
    ]
    assert all(re.fullmatch(r"[\w.]+/?", link) for link in links)
    assert "hidden" in page.root.find(".//*[@id='offline']").attrib


@needs("chromium")
def test_a_browser_says_when_the_page_is_out_of_date(real_harness, tmp_path):
    views = page_views(real_harness.store)
    answers = [views["/"]({})]
    with served(
        views | {"/": lambda query: answers.pop() if answers else Response(b"a proxy's page")}
    ) as url:
        page = in_chromium(url, tmp_path, seconds=4)
    assert "hidden" not in page.root.find(".//*[@id='offline']").attrib
    assert "None yet" in page.texts("main")[0]


def test_the_list_puts_live_rollouts_first_and_links_to_any_name(real_harness):
    real_harness.apply(aliases={NAME: {}})
    real_harness.start()
    with served(page_views(real_harness.store)) as url:
        reply = http.get(url)
        listing = Page(reply.text)
        linked = [Page(http.get(f"{url}/{a.get('href')}").text) for a in listing.root.iterfind(".//h2/a")]
        unknown = http.get(url, params={"alias": MARKUP})

    assert listing.texts("h2") == ["support", NAME]
    assert [page.texts("h1") for page in linked] == [["support running"], [f"{NAME} idle"]]
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert unknown.status_code == 404 and not Page(unknown.text).texts("main//script")


@pytest.mark.parametrize(
    ("policy", "action", "condition", "stages"),
    [
        ({}, ("rollback", {}), "rolled back", ["stopped", "ahead", "ahead", "ahead"]),
        ({}, ("promote", {"reason": "tested"}), "promoted", ["passed", "ahead", "ahead", "ahead"]),
        ({}, ("pin", {"version": "support-v3", "reason": "outage"}), "pinned", []),
        ({"shadow": {}}, ("pause", {}), "paused", ["current", "ahead", "ahead", "ahead", "ahead"]),
    ],
)
def test_each_condition_has_its_page(real_harness, policy, action, condition, stages):
    real_harness.start(**policy)
    real_harness.serve(100)
    assert real_harness.command(action[0], **action[1]).ok
    page = page_of(real_harness, alias="support")

    assert page.texts("h1") == [f"support {condition}"]
    assert [stage.get("class") for stage in page.root.iterfind(".//ol[@class='stages']/li")] == stages
    assert page_of(real_harness).texts("span[@class='badge']") == [condition]


def test_a_long_history_shows_its_newest_entries(real_harness):
    for seconds in range(HISTORY_ENTRIES + 5):
        real_harness.apply(aliases={"support": {"policy": {"min_stage_time": seconds}}})
    page = page_of(real_harness, alias="support")
    entries = page.texts("ol[@class='card history']/li")

    assert len(entries) == HISTORY_ENTRIES and f'"min_stage_time":{HISTORY_ENTRIES + 4}' in entries[0]
    assert "older entries" in page.texts("main")[0]


def corners(points):
    return [tuple(map(float, point.split(","))) for point in points.split()]


@pytest.mark.parametrize(("limit", "bad_edge"), [(0.02, TOP), (-0.02, BOTTOM)])
def test_a_plot_draws_to_scale_and_shades_the_bad_side(real_harness, limit, bad_edge):
    real_harness.start()
    rollout = real_harness.state().rollout
    start = rollout.started_at
    readings = [
        Estimate(None, None, None, limit),
        Estimate(0.0, -1.0, 1.0, limit),
        Estimate(0.0, -0.04, 0.04, limit),
    ]
    points = [Point(start + 10 * step, 0.05, {"x": reading}) for step, reading in enumerate(readings)]
    check = CheckResult(name="x", verdict=Verdict.PASS, estimate=0.0, interval=(-0.01, 0.01), limit=limit)
    plot = plot_of(check, rollout, Timeline(rollout=rollout.id, points=points), start + 40)

    (_, first), (halfway, wide), (end, narrow), *lows = corners(plot.interval)
    zero = corners(plot.estimate)[-1][1]
    ((line, beyond),) = plot.limits
    assert (first, lows[-1][1]) == (TOP, BOTTOM), "the widest interval is cut at the frame"
    assert (halfway, end) == ((LEFT + RIGHT) / 2, RIGHT)
    assert zero - wide == pytest.approx(4 * (zero - narrow), abs=0.5) and wide < narrow < zero
    assert zero - corners(line)[-1][1] == pytest.approx(limit / 0.01 * (zero - narrow), abs=0.3)
    assert corners(beyond)[-2:] == [(RIGHT, bad_edge), (LEFT, bad_edge)]
