"""The status page's addresses. Everything comes from Redis, so a standby shows what the leader shows."""

from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from itertools import islice

from starlette.responses import HTMLResponse, Response

from litecanary.errors import InputError, NotFound, StoreError
from litecanary.reporting.history import episodes
from litecanary.reporting.stages import condition
from litecanary.services.reports import rollout_report
from litecanary.services.status import each_status, overview
from litecanary.store import Store
from litecanary.store.rollouts import read_timeline
from litecanary_controller.web.app import View, redis_unavailable
from litecanary_controller.web.page.rendering import STATIC_FOLDER, alias_row, render

HISTORY_ENTRIES = 100
STATIC = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml; charset=utf-8"}


def page_views(store: Store) -> dict[str, View]:
    return {"/": partial(_page, store), **{f"/{name}": partial(_static, name) for name in STATIC}}


def _static(name: str, query: Mapping[str, str]) -> Response:
    return Response((STATIC_FOLDER / name).read_bytes(), media_type=STATIC[name])


def _page(store: Store, query: Mapping[str, str]) -> Response:
    alias, rollout = query.get("alias"), query.get("rollout")
    try:
        if alias is None:
            return HTMLResponse(_aliases(store))
        return HTMLResponse(_rollout(store, alias, rollout) if rollout else _alias(store, alias))
    except StoreError as error:
        return redis_unavailable(error)
    except InputError as error:
        page = render("error.html", cause=str(error), is_outage=False, is_unknown=isinstance(error, NotFound))
        return HTMLResponse(page, HTTPStatus.NOT_FOUND)


def _aliases(store: Store) -> str:
    rows = [(state := condition(one.state), alias_row(one, state)) for one in each_status(store)]
    rows.sort(key=lambda row: row[0].rank)
    waiting = sum(state.needs_person for state, _ in rows)
    return render(
        "aliases.html", rows=[row for _, row in rows], waiting=waiting, controlled=store.has_leader()
    )


def _alias(store: Store, alias: str) -> str:
    (found,) = overview(store, alias)
    rollout, steps = found.state.rollout, list(islice(store.history(alias), HISTORY_ENTRIES + 1))
    return render(
        "alias.html",
        state=found.state,
        notes=found.notes,
        forecast=found.forecast,
        controlled=found.controlled,
        timeline=read_timeline(store, alias, rollout.id if rollout else ""),
        episodes=episodes(steps[:HISTORY_ENTRIES], rollout),
        has_older=len(steps) > HISTORY_ENTRIES,
    )


def _rollout(store: Store, alias: str, rollout: str) -> str:
    return render("rollout.html", report=rollout_report(store, alias, rollout), controlled=store.has_leader())
