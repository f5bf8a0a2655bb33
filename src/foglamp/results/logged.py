"""The logging policy's value, which needs no model: the logs are its own episodes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.errors import FoglampError
from foglamp.logs.episodes import Logs
from foglamp.results.course import Moment
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, weighted_sum
from foglamp.results.questions import Question


def measure_logged(logs: Logs, followed: Floats, ledger: Ledger | Question) -> Measurement:
    """The mean total, with episodes that were cut short handing their weight to like ones."""
    if isinstance(ledger, Question):
        return _answer(logs, followed, ledger)
    accrued = ledger.accrued(logs, np.arange(len(logs)))
    if logs.continuing:
        weight = logs.weight / logs.weight.sum() * ledger.discounts.sum()
        value = accrued @ weight
        influence = weight * (accrued - value[:, None] / ledger.discounts.sum())
        return weighted_sum(
            ledger, value=value, influence=logs.by_episode(influence), weight=weight
        )
    by_step, mass = _masses(logs, followed, ledger.horizon)

    # What each row's episode goes on to total. One that was cut short gets the others' mean.
    influence, ahead = np.zeros_like(accrued), np.zeros_like(accrued)
    for step, rows in reversed(list(enumerate(by_step))):
        ahead[:, rows] = ledger.discounts[step] * accrued[:, rows]
        if step + 1 < ledger.horizon:
            arrived = by_step[step + 1]
            mean = ahead[:, arrived] @ _rescaled(mass[arrived], 1)
            ending = ledger.on_termination(step)
            ahead[:, rows] += np.where(logs.terminated[rows], ending[:, None], mean[:, None])
            influence[:, arrived] = mass[arrived] * (ahead[:, arrived] - mean[:, None])
    first = by_step[0]
    value = ahead[:, first] @ mass[first]
    influence[:, first] = mass[first] * (ahead[:, first] - value[:, None])
    weight = mass * ledger.discount**logs.step
    measured = weighted_sum(
        ledger, value=value, influence=logs.by_episode(influence), weight=weight
    )
    return replace(measured, survival=np.array([mass[rows].sum() for rows in by_step]))


def _answer(logs: Logs, followed: Floats, question: Question) -> Measurement:
    """From the episodes that were seen to their end. A record is cut into stretches."""
    horizon = question.horizon
    step = logs.step
    group = question.groups(logs.episodes)
    if logs.continuing:
        _require_seen(logs, horizon)
        step = step % horizon
        mass = logs.weight * (step == horizon - 1)
    else:
        mass = _masses(logs, followed, horizon)[1] * (logs.terminated | (step == horizon - 1))
    rows = np.flatnonzero(step < horizon)
    last = rows[np.append(step[rows][1:] == 0, True)]
    answers = question.in_logs(logs)
    return question.among(answers, mass[last], group[logs.episode[last]], group.max() + 1)


def logged_moments(logs: Logs, followed: Floats, horizon: int) -> Iterator[Moment]:
    if logs.continuing:
        return iter(
            [moment_of(logs, np.arange(len(logs)), logs.weight / logs.weight.sum())] * horizon
        )
    by_step, mass = _masses(logs, followed, horizon)
    return (moment_of(logs, rows, mass[rows]) for rows in by_step)


def moment_of(logs: Logs, rows: Ints, weight: Floats) -> Moment:
    action, labels = logs.action[rows], len(logs.actions)
    return Moment(
        weight=weight,
        rows=len(rows),
        outcomes=weight @ logs.outcomes[rows],
        actions=np.bincount(action, weight, labels) if labels else weight @ action,  # type: ignore[arg-type]
    )


def _masses(logs: Logs, followed: Floats, horizon: int) -> tuple[list[Ints], Floats]:
    """Each step's rows, and the chance that each row stands for."""
    _require_seen(logs, horizon)
    by_step = np.split(np.argsort(logs.step, kind="stable"), np.bincount(logs.step).cumsum())
    by_step, mass = by_step[:horizon], np.zeros(len(logs))
    mass[by_step[0]] = logs.weight[by_step[0]] / logs.weight[by_step[0]].sum()
    for rows in by_step[:-1]:
        seen = rows[logs.has_next[rows]]
        mass[seen + 1] = _rescaled(mass[seen] * followed[seen], mass[rows] @ ~logs.terminated[rows])
    return list(by_step), mass


def _require_seen(logs: Logs, horizon: int) -> None:
    if horizon > logs.horizon:
        seen = (
            "The record is studied in blocks of"
            if logs.continuing
            else "The logging policy was seen for"
        )
        raise FoglampError(
            f"{seen} {logs.horizon} steps, so the logger's results over {horizon} are not known."
        )


def _rescaled(mass: Floats, total: float | Floats) -> Floats:
    return mass * total / max(mass.sum(), 1e-300)
