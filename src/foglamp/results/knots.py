"""The values at which a distribution is measured."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.errors import FoglampError, require_count
from foglamp.logs.episodes import Logs
from foglamp.results.ledger import Ledger
from foglamp.results.questions import Question

_MOST_LEVELS = 40
_TAILS = np.array([0.001, 0.003, 0.01, 0.025])
_SHARES = np.r_[0, _TAILS, np.linspace(0.05, 0.95, 25), 1 - _TAILS[::-1], 1]
"""For one step, where each threshold costs a pass over the rows."""
_MOST_MULTIPLES = 255
_KNOTS = 600
"""Of each kind, for a total."""


class Grid(NamedTuple):
    question: Question
    knots: Floats
    threshold: Ints
    """For each knot, which of the question's stands for it."""
    hair: float


def ask(logs: Logs, ledger: Ledger, name: str, step: int | None) -> Grid:
    """About one step or, without `step`, the total."""
    outcome = ledger.index(name)
    if step is not None:
        require_count("step", step, 0)
        if step >= ledger.horizon:
            raise FoglampError(f"Steps count from 0 to {ledger.horizon - 1}, so not {step}.")
        ledger = replace(ledger, horizon=step + 1)
    seen = np.append(logs.outcomes[:, outcome], [ledger.afterward[outcome]] * ledger.terminates)
    ends = [ledger.low[outcome], ledger.high[outcome]]
    hair = 1e-9 * float(np.ptp(np.append(seen, ends))) + 1e-12 * float(np.abs(ends).max()) or 1e-9
    levels = _distinct(np.append(seen, ends), hair)
    question = Question(about="last", ledger=ledger, outcome=outcome, thresholds=levels)
    if step is None and ledger.horizon > 1:
        least, most = (end[outcome] for end in ledger.range)
        spacing = _spacing(levels, most - least) if ledger.discount == 1 else 0.0
        question = replace(question, about="total", spacing=spacing)
        if not spacing:
            logged = question.in_logs(logs)
            around = np.clip(
                [logged.min() - np.ptp(logged), logged.max() + np.ptp(logged)], least, most
            )
            even = np.linspace([least, around[0]], [most, around[1]], _KNOTS).ravel()
            return _spread(question, logged, np.linspace(0, 1, _KNOTS), even, hair)
        levels = spacing * np.arange(np.floor(least / spacing + 1e-9), most / spacing + 1 - 1e-9)
    elif len(levels) > _MOST_LEVELS:
        return _spread(question, seen, _SHARES, np.array(ends), hair)
    reach = question.spacing / 2 or abs(levels).max() or 1
    between = np.r_[levels[0] - reach, (levels[1:] + levels[:-1]) / 2, levels[-1] + reach]
    knots = np.column_stack([levels - 2 * hair, levels - hair]).ravel()
    return Grid(
        replace(question, thresholds=between), knots, (np.arange(len(knots)) + 1) // 2, hair
    )


def _spread(question: Question, seen: Floats, shares: Floats, others: Floats, hair: float) -> Grid:
    """Knots at quantiles of what was seen. A value that recurs gets two, and stays a jump."""
    values, counts = np.unique(np.quantile(seen, shares, method="lower"), return_counts=True)
    least, recurs = others.min(), (counts > 1) | (values == 0)
    jumps = np.r_[least, values[recurs], [0] * int(least < 0 < others.max())]
    thresholds = _distinct(
        np.r_[values + hair, others + hair, jumps + hair, jumps - 3 * hair], hair
    )
    knots, each = thresholds - 2 * hair, np.arange(len(thresholds))
    return Grid(replace(question, thresholds=thresholds), knots, each, hair)


def _distinct(values: Floats, hair: float) -> Floats:
    values = np.unique(values)
    return values[np.diff(values, prepend=-np.inf) > hair]


def _spacing(levels: Floats, span: float) -> float:
    """What every level is a multiple of, if a total can take few enough values. Else 0."""
    gap = np.diff(np.union1d(levels, [0])).min(initial=span or 1)
    for spacing in gap / np.arange(1, 11):
        multiples = levels / spacing
        if span / spacing <= _MOST_MULTIPLES and np.allclose(multiples, multiples.round(), 0, 1e-6):
            return float(spacing)
    return 0.0
