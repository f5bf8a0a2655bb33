"""Estimated totals with the sources of their error, from which every interval is made."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.interval import normal_quantile
from foglamp.results.ledger import Ledger

_BY_TOTAL = (
    "value",
    "influence",
    "uncovered",
    "unreached",
    "misfit",
    "simulation",
    "above",
    "below",
)


def _nothing() -> Floats:
    return np.zeros((1, 1))


def _added(first: Floats, second: Floats) -> Floats:
    """An estimator that lacks some source of error may have any number of columns for it."""
    return first + second if first.any() and second.any() else first if first.any() else second


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One entry for each total in the ledger.

    Errors are kept as totals × independent sources, so that sums and differences of two
    measurements keep their correlation.
    """

    value: Floats
    influence: Floats
    """Each episode's share of the sampling error."""
    uncovered: Floats = field(default_factory=_nothing)
    """From situations in which the logs rarely show the policy's action."""
    unreached: Floats = field(default_factory=_nothing)
    """From confounding that the proxies and instruments are too weak to correct."""
    misfit: Floats = field(default_factory=_nothing)
    """From a model of the dynamics that is only approximate."""
    simulation: Floats = field(default_factory=lambda: np.zeros(1))
    """The standard error of any Monte Carlo."""
    above: Floats
    below: Floats
    """How far one more row at the top, or at the bottom, of the range would move each total."""
    survival: Floats = field(default_factory=lambda: np.ones(1))
    """The chance of reaching each step."""
    unlogged: float = 0.0
    """The chance that the policy takes an action for which the logs have no rows at all."""

    def __add__(self, other: "Measurement") -> "Measurement":
        return Measurement(
            value=self.value + other.value,
            influence=self.influence + other.influence,
            uncovered=_added(self.uncovered, other.uncovered),
            unreached=_added(self.unreached, other.unreached),
            misfit=_added(self.misfit, other.misfit),
            simulation=self.simulation + other.simulation,
            above=np.hypot(self.above, other.above),
            below=np.hypot(self.below, other.below),
            survival=self.survival + other.survival,
            unlogged=self.unlogged + other.unlogged,
        )

    def __mul__(self, factor: float) -> "Measurement":
        above, below = (self.above, self.below) if factor >= 0 else (self.below, self.above)
        return Measurement(
            value=self.value * factor,
            influence=self.influence * factor,
            uncovered=self.uncovered * factor,
            unreached=self.unreached * factor,
            misfit=self.misfit * factor,
            simulation=self.simulation * abs(factor),
            above=above * abs(factor),
            below=below * abs(factor),
            survival=self.survival * factor,
            unlogged=self.unlogged * abs(factor),
        )

    def __sub__(self, other: "Measurement") -> "Measurement":
        return self + other * -1

    def _each(self, change: Callable[[str, Floats], Floats]) -> "Measurement":
        """With every array over the totals changed."""
        arrays = {name: getattr(self, name) for name in _BY_TOTAL}
        whole = {k: np.broadcast_to(v, (len(self.value), *v.shape[1:])) for k, v in arrays.items()}
        return replace(self, **{name: change(name, array) for name, array in whole.items()})  # type: ignore[arg-type]

    def mixed(self, weights: Floats) -> "Measurement":
        """Of some sums of the totals. `weights`, sums × totals, are not negative."""
        return self._each(lambda _, array: weights @ array)

    def picked(self, totals: Ints) -> "Measurement":
        return self._each(lambda _, array: array[totals])

    def with_total(self, index: int, other: "Measurement") -> "Measurement":
        """With one total replaced by the only one of `other`, from the same estimator."""
        here = np.arange(len(self.value)) == index
        return self._each(lambda name, array: np.where(here, getattr(other, name).T, array.T).T)

    def allowing(self, bias: Floats) -> "Measurement":
        """With one more source of error, whose deviation is the size of `bias`."""
        return replace(self, misfit=np.nan_to_num(bias, nan=1e30).clip(-1e30, 1e30)[:, None])

    @property
    def variances(self) -> dict[str, Floats]:
        """Each total's variance, by source."""
        sources = {
            "sampling": self.influence,
            "uncovered": self.uncovered,
            "unreached": self.unreached,
            "misfit": self.misfit,
            "simulation": self.simulation[:, None],
        }
        ones = np.ones_like(self.value)
        return {name: ones * (errors**2).sum(axis=1) for name, errors in sources.items()}

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """A two-sided interval in Wilson's form, which stays honest when events are rare."""
        z = normal_quantile(level)
        z += (z**3 + z) / (4 * max(self.influence.shape[1] - 1, 1))  # Student's t, to first order.
        centre = self.value + z**2 / 2 * (self.above - self.below)
        variance = sum(self.variances.values()) + (z / 2 * (self.above + self.below)) ** 2
        # A range that is wide on one side must not make the interval narrow on the other.
        reach = z * np.sqrt(variance)
        plain = z * np.sqrt(sum(self.variances.values()))
        low, high = centre - reach, centre + reach
        return np.minimum(low, self.value - plain), np.maximum(high, self.value + plain)

    def within(self, least: Floats, most: Floats, level: float) -> Floats:
        """(value, low, high) × totals, in their feasible range."""
        low, high = self.limits(level)
        doubt = self.unlogged * (most - least)
        value = np.nan_to_num(self.value).clip(least, most)
        # Moving an estimate into the range must not shrink its interval against the range's edge.
        moved = value - self.value
        low = np.nan_to_num(low - doubt + moved.clip(max=0), nan=-np.inf).clip(least, value)
        high = np.nan_to_num(high + doubt + moved.clip(0), nan=np.inf).clip(value, most)
        return np.array([value, low, high])


def in_groups(influence: Floats, group: Ints) -> Floats:
    """Sums along the last axis. Groups of episodes are as independent as episodes are."""
    return np.array([np.bincount(group, each) for each in influence])


def weighted_sum(
    ledger: Ledger, *, value: Floats, influence: Floats, weight: Floats
) -> Measurement:
    """The measurement of totals that weigh the logged rows by `weight`."""
    one_row = weight @ weight / max(np.abs(weight).sum(), 1e-30)
    mean = np.clip(value / ledger.discounts.sum(), ledger.low, ledger.high)
    above, below = ledger.high - mean, mean - ledger.low
    if ledger.terminates:
        # One more termination would cost, or save, about half an episode's steps.
        above[-2] = below[-2] = ledger.discounts.sum() / 2
        above[-1] = 1
    return Measurement(
        value=value,
        influence=influence,
        above=one_row * above,
        below=one_row * below,
    )
