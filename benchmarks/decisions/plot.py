"""The comparison as a picture."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from litecanary.planning.simulation import Summary


def draw(by_gap: dict[int, dict[str, Summary]], path: Path) -> None:
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    exposed, promoted = figure.subplots(1, 2)
    gaps = list(by_gap)
    for number, rule in enumerate(by_gap[gaps[0]]):
        style = {"color": "black", "linewidth": 2.5} if number == 0 else {"linewidth": 1.2, "marker": "."}
        exposed.plot(gaps, [by_gap[gap][rule].exposure for gap in gaps], label=rule, **style)
        promoted.plot(gaps, [by_gap[gap][rule].promoted for gap in gaps], **style)
    exposed.set(title="Requests that the candidate served", yscale="log")
    exposed.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    promoted.set(title="Candidates promoted")
    promoted.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (exposed, promoted):
        axes.set(xlabel="True gap in quality, in points (shaded: beyond the margin)", xticks=gaps)
        axes.axvspan(gaps[0], -2, color="0.93", zorder=0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "decisions"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
