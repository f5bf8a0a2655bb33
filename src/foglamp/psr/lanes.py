"""A record laid out for gradient steps: blocks of one shape, so that they compile only once."""

from typing import NamedTuple

import numpy as np

from foglamp.arrays import Array, Bools
from foglamp.psr.coding import Record
from foglamp.psr.links import Links

RUN_IN = 10
"""The steps that a filter gets to find its state, before its predictions count."""
_LANES = 24


class Lanes(NamedTuple):
    """Steps × lanes of consecutive rows, which may run from one episode into the next."""

    observation: Array
    action: Array
    shares: Array
    """The outcomes, as shares of their spans."""
    following: Array
    begins: Array
    sighted: Array
    """False where the filter gets its own prediction in place of the following observation."""
    move_weight: Array
    outcome_weight: Array
    held: Array

    def weighted(self, factor: float) -> "Lanes":
        return self._replace(
            move_weight=self.move_weight * factor, outcome_weight=self.outcome_weight * factor
        )

    def blinded(self, reach: int) -> "Lanes":
        """Each lane sees a few steps, forecasts `reach`, and so on. Only forecasts are scored."""
        place = np.arange(len(self.begins))[:, None, None]
        age = place - np.maximum.accumulate(place * self.begins)
        sighted = age % (RUN_IN + reach) < RUN_IN - 1
        return self._replace(
            sighted=sighted,
            move_weight=self.move_weight * ~sighted,
            outcome_weight=0 * self.outcome_weight,
            held=np.zeros_like(self.held),
        )


def lay_out(record: Record, held: Bools, links: Links, length: int, stride: int) -> list[Lanes]:
    """Lanes of `length` rows, which start `stride` apart."""
    count = -(-max(len(record) - RUN_IN, 1) // (stride * _LANES)) * _LANES
    age = np.arange(length)[:, None]
    place = age + stride * np.arange(count)
    rows = place % len(record)
    scored = (place < len(record)) & ((age >= RUN_IN) | (place < RUN_IN))
    weight = (record.weight[rows] * scored)[..., None]
    whole = Lanes(
        observation=record.observation[rows],
        action=record.action[rows],
        shares=((record.outcomes - links.low) / np.where(links.span > 0, links.span, 1))[rows],
        following=np.roll(record.observation, -1, axis=0)[rows],
        begins=record.step[rows, None] == 0,
        sighted=np.ones(weight.shape, bool),
        move_weight=weight * np.isin(rows, record.moved)[..., None],
        outcome_weight=weight,
        held=held[rows],
    )
    return [Lanes(*(part[:, i : i + _LANES] for part in whole)) for i in range(0, count, _LANES)]
