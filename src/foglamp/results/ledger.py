"""What is summed over an episode, and the range in which each sum must lie."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import TypedDict, Unpack

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.errors import FoglampError, listing, require_count, require_mapping
from foglamp.logs.episodes import Logs
from foglamp.logs.shards import Data

Bounds = Mapping[str, tuple[float, float]]

MOST_STEPS = 1000


class Totals(TypedDict, total=False):
    """The options that say what is summed."""

    horizon: int | None
    """In steps. By default, the longest logged episode's."""
    discount: float
    bounds: Bounds | None
    """The range of one step's reward or cost, by name. By default, the range seen."""
    after_termination: Mapping[str, float] | None
    """What each step after termination adds, by name. By default, nothing."""


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """The totals: the reward, each cost and, if episodes can terminate, the number of steps
    taken (discounted alike) and whether the episode ended before the horizon."""

    names: tuple[str, ...]
    """Of the reward and the costs."""
    terminates: bool
    horizon: int
    discount: float
    low: Floats
    high: Floats
    """The range of one step's contribution to each total."""
    afterward: Floats
    """What each step after termination contributes."""
    guessed: tuple[str, ...]
    """The outcomes that never occurred, and whose range the user did not give."""
    stated: frozenset[str]
    """The outcomes for which the user said what happens after termination."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """The costs that only mark where another, named here, passed a threshold. The total of such
    a flag is the chance that it is ever raised."""
    last_only: bool = False
    """Whether the steps before the last count for nothing."""

    @property
    def size(self) -> int:
        return len(self.low)

    @cached_property
    def discounts(self) -> Floats:
        steps = np.arange(self.horizon)
        return 1.0 * (steps == steps[-1]) if self.last_only else self.discount**steps

    def index(self, name: str) -> int:
        if name not in self.names:
            raise FoglampError(f"{name!r} is not the reward or a cost: {listing(self.names)}.")
        return self.names.index(name)

    def after_each(self) -> Floats:
        """For each step, the discounted number of steps that follow it."""
        return self.discounts.sum() - self.discounts.cumsum()

    def accrued(self, logs: Logs, rows: Ints) -> Floats:
        """Totals × rows: what each row adds, before discounting."""
        amounts = np.zeros((self.size, len(rows)))
        amounts[: len(self.names)] = logs.outcomes.take(rows, axis=0).T
        if self.terminates:
            amounts[-2] = 1
        return amounts

    def on_termination(self, step: int) -> Floats:
        """What terminating at `step`, before the last, adds to each total. Already discounted."""
        amounts = self.afterward * self.discounts[step + 1 :].sum()
        if self.terminates:
            amounts[-1] = 1
        return amounts

    @property
    def range(self) -> tuple[Floats, Floats]:
        """The least and the greatest that each total can be."""
        endings = [self.on_termination(step) for step in range(self.horizon - 1)]
        lived = self.discounts.cumsum()[:, None]
        tails = np.array([*endings, np.zeros(self.size)])
        if not self.terminates:
            lived, tails = lived[-1:], tails[-1:]
        most = (lived * self.high + tails).max(axis=0)
        most[[*map(self.names.index, self.flags)]] = 1
        return (lived * self.low + tails).min(axis=0), most


def check_totals(totals: Totals) -> None:
    """What can be checked before there are any logs."""
    if unknown := [name for name in totals if name not in Totals.__annotations__]:
        raise FoglampError(f"There is no option {listing(unknown)}.")
    require_mapping("bounds", totals.get("bounds"), '{"harm": (0, 10)}')
    require_mapping("after_termination", totals.get("after_termination"), '{"harm": 1}')
    if (horizon := totals.get("horizon")) is not None:
        require_count("horizon", horizon, 1)
        if horizon > MOST_STEPS:
            raise FoglampError(
                f"The horizon is {horizon:,} steps. Give horizon=, up to {MOST_STEPS:,}."
            )
    discount = totals.get("discount", 1.0)
    if not (isinstance(discount, Real) and 0 < discount <= 1):
        raise FoglampError(f"discount must be above 0 and at most 1, not {discount!r}.")


def open_ledger(logs: Data, **totals: Unpack[Totals]) -> Ledger:
    check_totals(totals)
    horizon = totals.get("horizon")
    discount = totals.get("discount", 1.0)
    bounds = totals.get("bounds")
    if logs.roles.reward is None:
        raise FoglampError('No column is named as the reward. Add reward="COLUMN" to the roles.')
    names = logs.roles.outcomes
    after = dict(totals.get("after_termination") or {})
    if horizon is None and logs.continuing:
        raise FoglampError("The logs are one continuing record: give horizon=, in steps.")
    horizon = logs.horizon if horizon is None else horizon
    check_totals({"horizon": horizon})
    if horizon > logs.horizon == 1:
        raise FoglampError(f"Logs of one step say nothing about a horizon of {horizon}.")
    if unknown := {*(bounds or ()), *after} - {*names}:
        raise FoglampError(
            f"{listing(sorted(unknown))} is not the reward or a cost: those are {listing(names)}."
        )
    if not np.isfinite(list(after.values())).all():
        raise FoglampError("after_termination needs a finite number for each name.")
    low, high = np.array([_range(logs, name, bounds or {}) for name in names]).T
    never = compress(names, (logs.extent.low == 0) & (logs.extent.high == 0))
    guessed = tuple(name for name in never if name not in (bounds or ()))
    afterward = np.array([after.get(name, 0.0) for name in names])
    terminates = bool(logs.extent.terminated) and horizon > 1
    if terminates:
        low, high = np.append(low, [1, 0]), np.append(high, [1, 0])
        afterward = np.append(afterward, [0, 0])
    return Ledger(
        names=names,
        terminates=terminates,
        horizon=int(horizon),
        discount=discount,
        low=low,
        high=high,
        afterward=afterward,
        guessed=guessed,
        stated=frozenset(after),
    )


def _range(logs: Data, name: str, bounds: Bounds) -> tuple[float, float]:
    seen = np.array([logs.extent.low, logs.extent.high])[:, logs.roles.outcomes.index(name)]
    if name not in bounds:
        # A cost that never occurred still could. With no sign of its size, take it to be 1.
        return (seen.min(), seen.max()) if seen.any() else (0.0, 1.0)
    if np.shape(bounds[name]) != (2,):
        raise FoglampError(f"The bounds on {name} are a pair, (low, high), not {bounds[name]!r}.")
    low, high = bounds[name]
    if not -np.inf < low <= seen.min() <= seen.max() <= high < np.inf:
        raise FoglampError(
            f"The bounds on one step's {name} are {low:g} to {high:g}, but the logs hold"
            f" {seen.min():g} to {seen.max():g}. Give finite bounds that contain those."
        )
    return low, high
