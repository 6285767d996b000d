"""Fills the templates. What people typed is escaped there, and stays text."""

import re
import time
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from litecanary.common.durations import format_duration, format_time
from litecanary.reporting import checks, history, next_steps, report, stages, status
from litecanary.reporting.health import STALE_SECONDS, present_health
from litecanary.services.status import AliasStatus
from litecanary_controller.web.page.plot import plot_of

STATIC_FOLDER = Path(__file__).parent / "static"
# These are matched in escaped text, whose entities hold none of the separators.
_LONG_WORD, _SEPARATOR = re.compile(r"\S{21,}"), re.compile(r"(?<=[_/.:@])(?=[^\W\d])")
_OPTION = re.compile(r"(?<= )--[a-z]{1,20}")
_COMMAND = re.compile(r"`(litecanary [^`]*)`")


def _breakable(text: str) -> Markup:
    """A long name in it may wrap after its separators, and a command's option may not."""
    broken = _LONG_WORD.sub(lambda word: _SEPARATOR.sub("<wbr>", word[0]), str(escape(text)))
    return Markup(_OPTION.sub(r'<span class="option">\g<0></span>', broken))


def _with_code(sentence: str) -> Markup:
    # As Markup, it would escape the tags that are put into it.
    return Markup(_COMMAND.sub(r"<code>\1</code>", str(_breakable(sentence))))


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    checks=checks,
    history=history,
    advice=next_steps,
    reports=report,
    stages=stages,
    status=status,
    plot_of=plot_of,
    present_health=present_health,
    stale_seconds=STALE_SECONDS,
)
_templates.filters.update(
    date=format_time,
    duration=format_duration,
    count="{:,}".format,
    percent=stages.percent,
    sentence=lambda text: text[:1].upper() + text[1:],
    name=_breakable,
    with_code=_with_code,
)


def render(template: str, **content: object) -> str:
    defaults = {"now": time.time(), "controlled": True, "inline_style": None}
    return _templates.get_template(template).render(defaults | content)


def alias_row(found: AliasStatus, condition: stages.Condition) -> Markup:
    """A macro, since it costs much less to call than a template."""
    macro = vars(_templates.get_template("alias_row.html").module)["alias_row"]
    return Markup(macro(found, condition, time.time()))


def html_report(content: report.RolloutReport) -> str:
    """One file, with no script and nothing to load."""
    style = Markup((STATIC_FOLDER / "page.css").read_text(encoding="utf-8"))
    return render("rollout.html", report=content, now=content.written_at, inline_style=style)
