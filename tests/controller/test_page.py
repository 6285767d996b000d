import shlex

import pytest

from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.timeline import Estimate, Point, Timeline
from litecanary_controller.web.page.plot import BOTTOM, LEFT, RIGHT, TOP, plot_of
from litecanary_controller.web.page.views import HISTORY_ENTRIES
from tests.support.controller_process import http
from tests.support.page import MARKUP, NAME, Page, page_of, served


def test_the_list_puts_live_rollouts_first_and_links_to_any_name(real_harness):
    real_harness.apply(aliases={NAME: {}})
    real_harness.start()
    with served(real_harness.store) as url:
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
        ({}, ("promote", {"reason": "tested"}), "promoted", ["cut short", "skipped", "skipped", "skipped"]),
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
    entries = page.texts("ol[@class='steps']/li")

    assert len(entries) == HISTORY_ENTRIES and f"policy.min_stage_time: {HISTORY_ENTRIES + 4}" in entries[0]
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


@pytest.mark.parametrize(
    ("scale", "estimate", "interval", "lowest"),
    [
        ("relative", -0.2, (-1.0, 2.8), "-100%"),
        ("relative", 3e9, (1.0, 9e12), "0"),
        ("relative", 820.0, (600.0, 1100.0), "0"),
        ("difference", -1.0, (-1.0, 1.0), "-100.0"),
    ],
)
def test_an_axis_shows_only_possible_values_in_labels_that_fit(
    real_harness, scale, estimate, interval, lowest
):
    real_harness.start()
    rollout = real_harness.state().rollout
    check = CheckResult(
        name="x", verdict=Verdict.PASS, scale=scale, estimate=estimate, interval=interval, limit=0.0
    )
    levels = plot_of(check, rollout, Timeline(), rollout.started_at + 40).levels

    assert max(levels).text == lowest
    assert all(TOP <= level.at <= BOTTOM and len(level.text) <= 6 for level in levels)


@pytest.mark.parametrize("alias", ["support", "a_team/with.a_long_name/<b>support</b>"])
def test_a_command_in_a_note_is_set_as_code_and_no_tag_shows_as_text(real_harness, alias):
    real_harness.worker.models[alias] = real_harness.worker.models["support"]
    real_harness.worker.report()
    real_harness.step()
    assert real_harness.command("pin", alias=alias, version="support-v2", reason="tested").ok

    for page in (page_of(real_harness), page_of(real_harness, alias=alias)):
        assert shlex.join(["litecanary", "release", alias]) in page.texts("ul[@class='notes']//code")
        assert not any(tag in page.texts("main")[0] for tag in ("<code>", "<wbr>"))
