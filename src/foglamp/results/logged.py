"""The logging policy's value, which needs no model: the logs are its own episodes."""

from dataclasses import replace

import numpy as np

from foglamp.arrays import Floats
from foglamp.errors import FoglampError
from foglamp.logs.episodes import Logs
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, weighted_sum


def measure_logged(logs: Logs, followed: Floats, ledger: Ledger) -> Measurement:
    """The mean total, with episodes that were cut short handing their weight to like ones."""
    accrued = ledger.accrued(logs, np.arange(len(logs)))
    if logs.continuing:
        weight = logs.weight / logs.weight.sum() * ledger.discounts.sum()
        value = accrued @ weight
        influence = weight * (accrued - value[:, None] / ledger.discounts.sum())
        return weighted_sum(
            ledger, value=value, influence=logs.by_episode(influence), weight=weight
        )
    if ledger.horizon > logs.horizon:
        raise FoglampError(
            f"The logging policy was seen for {logs.horizon} steps, so its value over"
            f" {ledger.horizon} is not known."
        )

    by_step = np.split(np.argsort(logs.step, kind="stable"), np.bincount(logs.step).cumsum())
    by_step = by_step[: ledger.horizon]
    mass = np.zeros(len(logs))
    mass[by_step[0]] = logs.weight[by_step[0]] / logs.weight[by_step[0]].sum()
    for rows in by_step[:-1]:
        seen = rows[logs.has_next[rows]]
        mass[seen + 1] = _rescaled(
            mass[seen] * followed[seen],
            mass[rows] @ ~logs.terminated[rows],
        )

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


def _rescaled(mass: Floats, total: float | Floats) -> Floats:
    return mass * total / max(mass.sum(), 1e-300)
