"""The status page's addresses. Everything comes from Redis, so a standby shows what the leader shows."""

import time
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from itertools import islice
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec.structs import replace

from litecanary.common.durations import format_duration, format_time
from litecanary.errors import InputError, NotFound, StoreError
from litecanary.models.alias import AliasState
from litecanary.reporting.next_steps import next_steps
from litecanary.reporting.stages import condition, stage_track, urgency
from litecanary.reporting.status import observed_share
from litecanary.services.status import overview
from litecanary.store import Store
from litecanary.store.rollouts import read_rollout, read_timeline
from litecanary_controller.web.app import Response, View
from litecanary_controller.web.page import formatting
from litecanary_controller.web.page.plot import plot_of

HISTORY_ENTRIES = 50
STATIC = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    formatting=formatting,
    condition=condition,
    next_steps=next_steps,
    stage_track=stage_track,
    plot_of=plot_of,
    observed_share=observed_share,
)
_templates.filters.update(date=format_time, duration=format_duration, count="{:,}".format)


def page_views(store: Store) -> dict[str, View]:
    return {"/": partial(_page, store), **{f"/{name}": partial(_static, name) for name in STATIC}}


def _static(name: str, query: Mapping[str, str]) -> Response:
    return Response((Path(__file__).parent / "static" / name).read_bytes(), f"{STATIC[name]}; charset=utf-8")


def _page(store: Store, query: Mapping[str, str]) -> Response:
    alias = query.get("alias")
    try:
        statuses = overview(store, alias)
        if alias is None:
            statuses.sort(key=lambda alias_status: urgency(alias_status.state))
            return _render("aliases.html", statuses=[(one.state, one.notes) for one in statuses])
        state, notes = statuses[0].state, statuses[0].notes
        earlier = query.get("rollout")
        if earlier and not (state.rollout and state.rollout.id == earlier):
            state, notes = _as_of(store, state, earlier), [f"an earlier rollout of {alias}"]
        history = list(islice(store.history(alias), HISTORY_ENTRIES + 1))
        return _render(
            "alias.html",
            state=state,
            notes=notes,
            timeline=read_timeline(store, alias, state.rollout.id if state.rollout else ""),
            history=history[:HISTORY_ENTRIES],
            has_older=len(history) > HISTORY_ENTRIES,
        )
    except StoreError as error:
        return _render("error.html", HTTPStatus.SERVICE_UNAVAILABLE, cause=str(error))
    except InputError as error:
        return _render("error.html", HTTPStatus.NOT_FOUND, cause=str(error))


def _as_of(store: Store, state: AliasState, rollout_id: str) -> AliasState:
    if rollout := read_rollout(store, state, rollout_id):
        return replace(state, rollout=rollout, ownership="managed")
    raise NotFound(f"{state.alias} has no rollout with the id {rollout_id[:40]!r}")


def _render(template: str, status: HTTPStatus = HTTPStatus.OK, **content: object) -> Response:
    text = _templates.get_template(template).render(content, now=time.time())
    return Response(text.encode(), "text/html; charset=utf-8", status)
