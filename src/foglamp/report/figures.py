"""The plots. None touches pyplot, so none is shown or kept unless the user asks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.arrays import Floats, Values
from foglamp.interval import Interval
from foglamp.report.page import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OURS, _OTHER, _LIMIT = "#1f6fb2", "#8a93a3", "#c0322b"
_PALETTE = (_OURS, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b5b95", _OTHER)
_LONGEST = 26


def _text(given: object, longest: int = _LONGEST) -> str:
    """Matplotlib would take what lies between two dollar signs for a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(given))
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def _axes(title: str, x: str = "", y: str = "", height: float = 2.7) -> tuple[Plot, "Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.8, height), layout="constrained")
    axes = figure.subplots()
    figure.suptitle(_text(title, 52), x=0.01, ha="left", fontsize=10.5, fontweight="bold")
    axes.set(xlabel=_text(x, 50), ylabel=_text(y))
    axes.spines[["top", "right"]].set_visible(False)
    if x in ("step", "steps of training"):
        axes.locator_params("x", nbins=6, integer=True)
    return Plot(title, figure), axes


def _legend(plot: Plot, marks: Mapping[str, Any]) -> None:
    plot.figure.legend(
        marks.values(),
        # A space keeps a label that starts with an underscore from being dropped.
        [" " + _text(name, 16) for name in marks],
        loc="outside lower center",
        ncols=min(len(marks), 3),
        frameon=False,
        fontsize=9,
    )


def intervals(title: str, bars: Mapping[str, Interval], budget: float | None = None) -> Plot:
    """The first stands out."""
    plot, axes = _axes(title, height=1.05 + 0.3 * len(bars))
    for place, bar in enumerate(bars.values()):
        colour = _OTHER if place else _OURS
        axes.plot([bar.low, bar.high], [-place] * 2, color=colour, lw=3, solid_capstyle="butt")
        axes.plot(bar.value, -place, "o", color=colour, ms=8)
    if budget is not None:
        axes.axvline(budget, color=_LIMIT, ls="--")
        above = axes.get_xaxis_transform()
        axes.text(budget, 1, "budget", transform=above, color=_LIMIT, ha="center", va="bottom")
    axes.set_yticks(-np.arange(len(bars)), [_text(name, 20) for name in bars])
    axes.set_ylim(0.4 - len(bars), 0.6)
    axes.locator_params("x", nbins=5)
    return plot


def paths(title: str, lines: Mapping[str, Floats]) -> Plot:
    plot, axes = _axes(title, "step")
    styles = [{"color": _OURS, "zorder": 3}, {"color": _OTHER, "ls": "--"}]
    marks = {
        name: axes.plot(values, marker="o" if len(values) <= 20 else "", ms=4, **style)[0]  # type: ignore[arg-type]
        for (name, values), style in zip(lines.items(), styles, strict=False)
    }
    if min(values.min() for values in lines.values()) >= 0:
        axes.set_ylim(0, 1.08 * max(values.max() for values in lines.values()) or 1)
    if len(marks) > 1:
        _legend(plot, marks)
    return plot


def choices(
    title: str, x: str, places: Sequence[object], by_action: Mapping[str, Floats], *, shares: bool
) -> Plot:
    """At each place along `x`: each action's share, or each action column's mean."""
    plot, axes = _axes(title, x, height=2.9)
    at, below = np.arange(len(places)), np.zeros(len(places))
    marks: dict[str, Any] = {}
    shown = dict(by_action)
    if len(shown) > len(_PALETTE):
        commonest = sorted(shown, key=lambda name: -np.abs(shown[name]).sum())[: len(_PALETTE) - 1]
        rest = np.sum([values for name, values in shown.items() if name not in commonest], axis=0)
        shown = {name: shown[name] for name in commonest} | ({"all others": rest} if shares else {})
    for (name, values), colour in zip(shown.items(), _PALETTE, strict=False):
        if shares:
            marks[name] = axes.bar(at, values, 0.85 if len(at) <= 30 else 1, below, color=colour)
            below = below + values
        else:
            marks[name] = axes.plot(at, values, color=colour)[0]
    if shares:
        axes.set_ylim(0, 1)
        axes.yaxis.set_major_formatter("{x:.0%}")
    if x != "step":
        axes.set_xticks(at, [_text(place, 9) for place in places], fontsize=8)
    _legend(plot, marks)
    return plot


def distribution(
    title: str, x: str, knots: Floats, over: Floats, left: float, right: float
) -> Plot:
    """`over` is (value, low, high) × knots of the chance of being over each."""
    plot, axes = _axes(title, x, "chance of at most this")
    value, high, low = 1 - over
    axes.fill_between(knots, low, high, color=_OURS, alpha=0.2, lw=0)
    axes.plot(knots, value, color=_OURS)
    room = 0.1 * (right - left) or 0.5
    axes.set(xlim=(left - room, right + room), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter("{x:.0%}")
    return plot


def frontier(
    title: str,
    x: str,
    y: str,
    budgets: Sequence[float],
    rewards: Sequence[Interval],
    met: Sequence[bool],
) -> Plot:
    plot, axes = _axes(title, x, y, height=3.1)
    value, low, high = np.transpose([(each.value, each.low, each.high) for each in rewards])
    axes.vlines(budgets, low, high, color=_OURS)
    axes.plot(budgets, value, color=_OURS, lw=1, alpha=0.4)
    marks = {}
    for name, face, own in (
        ("met", _OURS, np.array(met)),
        ("not shown met", "white", ~np.array(met)),
    ):
        marks[name] = axes.plot(np.array(budgets)[own], value[own], "o", color=_OURS, mfc=face)[0]
    _legend(plot, marks)
    return plot


def learning(name: str, steps: Values, totals: Values, budget: float | None) -> Plot:
    plot, axes = _axes(f"{name} in each episode of training", "steps of training")
    axes.plot(steps, totals, ".", color=_OURS, alpha=0.5)
    if width := len(totals) // 10:
        smooth = [np.convolve(each, np.ones(width) / width, "valid") for each in (steps, totals)]
        axes.plot(*smooth, color=_OURS)
    if budget is not None:
        _legend(plot, {"budget": axes.axhline(budget, color=_LIMIT, ls="--")})
    return plot
