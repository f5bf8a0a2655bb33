"""What the logs themselves say about whether a number can be trusted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.interval import Interval, normal_quantile
from foglamp.logs.episodes import Column, Logs
from foglamp.results.course import Course
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.tables import aligned, wrapped

Status = Literal["ok", "warning", "changed", "not checked"]

_FALSE_ALARMS = 0.05
_FEWEST_EFFECTIVE = 30
_MOST_UNSEEN = 0.05
_REACHED = 0.05
"""A step that fewer episodes reach counts for little in any total."""
_GIVEN_AWAY = 0.85
_SAMPLE_ROWS = 20_000
_MOST_BINS = 64
_ROWS_PER_BIN = 10


@dataclass(frozen=True)
class Diagnostic:
    status: Status
    value: float | None
    figure: str
    """The number in words, with its unit."""
    text: str
    """What it means, and what to do."""

    @classmethod
    def skipped(cls, why: str) -> "Diagnostic":
        return cls("not checked", None, "", why)

    @classmethod
    def of_test(cls, p_value: float, passed: bool, if_passed: str, if_failed: str) -> "Diagnostic":
        figure = f"p = {p_value:.2g}" if p_value > 1e-6 else "p < 0.000001"
        if passed:
            return cls("ok", p_value, figure, if_passed)
        return cls("warning", p_value, figure, if_failed)


class Diagnostics(dict[str, Diagnostic]):
    """By name."""

    def table(self, *, brief: bool) -> str:
        """If `brief`, without what was not checked, and with a sentence only for what is not ok."""
        shown = {name: each for name, each in self.items() if each.figure or not brief}
        heads = aligned((name, each.status, each.figure) for name, each in shown.items())
        return "\n".join(
            head if brief and each.status == "ok" else f"{head}\n{wrapped([each.text], '    ')}"
            for head, each in zip(heads.splitlines(), shown.values(), strict=True)
        )

    def __repr__(self) -> str:
        return self.table(brief=False)


def overlap(courses: dict[str, Course]) -> Diagnostic:
    """For the worst of some policies, each under the words that name it."""

    def thinnest(course: Course) -> tuple[float, int]:
        rows = np.where(course.survival < _REACHED, np.inf, np.nan_to_num(course.effective_rows))
        rows[0] = np.nan_to_num(course.effective_rows[0])
        return float(rows.min()), int(rows.argmin())

    def unseen(course: Course) -> float:
        return float(course.survival @ course.unseen / max(course.survival.sum(), 1e-9))

    who = min(courses, key=lambda k: (unseen(courses[k]) <= _MOST_UNSEEN, thinnest(courses[k])))
    (rows, step), share = thinnest(courses[who]), unseen(courses[who])
    at = f" at step {step}" if len(courses[who].survival) > 1 else ""
    figure = f"{rows:,.0f} effective rows{at}"
    if rows >= 1:
        figure += f", concentrability {courses[who].concentrability[step]:,.1f}"
    advice = "Try a policy closer to the logged one, or gather episodes that follow this one."
    if share > _MOST_UNSEEN:
        said = f"{share:.0%} of the choices of {who} were almost never made in such a situation,"
        return Diagnostic("warning", rows, figure, f"{said} so their effect is a guess. {advice}")
    said = f"Where they are thinnest, the logs are worth {rows:,.0f} plain observations of {who}."
    if rows < _FEWEST_EFFECTIVE:
        return Diagnostic("warning", rows, figure, f"{said} That is too few to rely on. {advice}")
    return Diagnostic("ok", rows, figure, f"{said} That is enough to go on.")


def correction(changed: Measurement, ledger: Ledger, what: str) -> Diagnostic:
    """`changed` is the corrected totals minus the uncorrected. Only chance is allowed for: the
    question is whether they differ, not which is right."""
    count = len(ledger.names)
    error = np.sqrt(changed.variances["sampling"] + changed.variances["simulation"])[:count]
    error += 1e-3 * np.ptp(ledger.range, axis=0)[:count] + 1e-300
    worst = int(np.argmax(np.abs(changed.value[:count]) / error))
    reach = normal_quantile(1 - _FALSE_ALARMS / count) * error[worst]
    change = Interval(*(changed.value[worst] + reach * np.array([0, -1, 1])).tolist())
    figure = f"moved {ledger.names[worst]} by {change}"
    if change.low <= 0 <= change.high:
        text = (
            f"Correcting for hidden confounding did not clearly change {what}. Either there is"
            " little of it, or these logs cannot show it. Keep the corrected figure."
        )
        return Diagnostic("ok", change.value, figure, text)
    text = (
        f"Correcting for hidden confounding clearly changed {what}. An analysis that adjusts"
        " only for the recorded columns would disagree, so go over the roles with someone who knows"
        " the data."
    )
    return Diagnostic("changed", change.value, figure, text)


def giveaway(logs: Logs) -> Diagnostic:
    """The most that any one column explains of an outcome, beyond what the action does."""
    rows = np.arange(len(logs))[:: len(logs) // _SAMPLE_ROWS + 1]
    later = rows[logs.step[rows] > 0]
    outcomes = dict(zip(logs.roles.outcomes, logs.outcomes.T, strict=True))
    outcomes[logs.roles.terminated or ""] = 1.0 * logs.terminated
    action = logs.action if logs.actions else np.zeros(len(logs), int)
    found = [(0.0, "", "", 0)]
    for name in logs.roles.observations:
        may_echo = name in logs.roles.proxies and len(later) > 0
        for lag, at in enumerate([rows, later] if may_echo else [rows]):
            taken = np.unique(action[at - lag], return_inverse=True)[1]
            bins = _bins(logs.columns[name][at], len(at) // (_ROWS_PER_BIN * (taken.max() + 1)))
            cell = taken * (bins.max() + 1) + bins
            for outcome, values in outcomes.items():
                before, after = (_variance_within(values[at - lag], by) for by in (taken, cell))
                if np.inf > before > 1e-9 * values.var() > 0:
                    found.append((1 - after / before, name, outcome, lag))
    share, name, outcome, lag = max(found)
    figure = f"{share:.0%} of {outcome}, by {name}" if name else "0%"
    if share < _GIVEN_AWAY:
        text = "No one column all but determines an outcome, as one recorded afterwards would."
        return Diagnostic("ok", share, figure, text)
    advice = (
        "A proxy that echoes the past corrects nothing: name it as a covariate."
        if lag
        else "If it was not known before the action was chosen, take it out of the roles."
    )
    text = (
        f"{name!r} all but determines the {'last' if lag else 'same'} row's {outcome!r}. {advice}"
    )
    return Diagnostic("warning", share, figure, text)


def _bins(column: Column, most: int) -> Ints:
    """Each value if there are few, else ranges of about equal size."""
    most = int(np.clip(most, 2, _MOST_BINS))
    values, index = np.unique(column.data, return_inverse=True)
    if len(values) <= most or column.labels is not None:
        return index
    # Rare events show in the tails, so those are cut finer.
    shares = (1 - np.cos(np.linspace(0, np.pi, most + 1)[1:-1])) / 2
    return np.quantile(index, shares).searchsorted(index) + most * column.missing


def _variance_within(values: Floats, cell: Ints) -> float:
    sizes = np.bincount(cell)
    left = values - (np.bincount(cell, values) / np.maximum(sizes, 1))[cell]
    freedom = len(values) - np.count_nonzero(sizes)
    return float(left @ left / freedom) if freedom > len(values) / 4 else np.inf
