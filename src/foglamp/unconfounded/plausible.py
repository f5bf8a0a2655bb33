"""What keeps a simulation true to the logs: the values that a column can take, and how far a run of
actions is from any that was logged."""

import numpy as np

from foglamp.arrays import Bools, Floats, Values
from foglamp.kernels.encoding import Categorical, Numeric
from foglamp.kernels.features import join
from foglamp.kernels.ridge import whitener
from foglamp.logs.episodes import Logs
from foglamp.psr.coding import Coding
from foglamp.unconfounded.state import faded

_MOST_LEVELS = 500
_SLOW_RATES = np.array([0.9, 0.97])
_INSIDE = 0.995


class Levels:
    """A rule may ask whether a flag is 1, or a cell empty. So a column with few values is only ever
    simulated at one of them."""

    def __init__(self, logs: Logs, coding: Coding) -> None:
        self._coding, self._levels = coding, {}
        for each in coding.encodings:
            if isinstance(each, Numeric):
                column = logs.columns[each.name]
                levels = np.unique(column.data[~column.missing])
                if 0 < len(levels) <= min(_MOST_LEVELS, len(logs) / 10):
                    self._levels[each.name] = levels

    def rounded(self, observation: Floats, rng: np.random.Generator) -> Floats:
        """Up or down at random, which keeps the mean. A count may still go past those seen."""
        observation = observation.copy()
        for each in (each for each in self._coding.encodings if isinstance(each, Numeric)):
            own = observation[:, self._coding.places[each.name]]
            draw = rng.random(len(observation))
            if each.name in self._levels:
                levels = (self._levels[each.name] - each.centre) / each.scale
                place = np.interp(own[:, 0], levels, range(len(levels)))
                beyond = (len(levels) > 2) & (own[:, 0] > levels[-1] + np.ptp(levels) / len(levels))
                beyond |= (len(levels) > 2) & (own[:, 0] < levels[0] - np.ptp(levels) / len(levels))
                own[:, 0] = np.where(beyond, own[:, 0], levels[(place + draw).astype(int)])
            if each.seen_missing:
                own[:, 1] = rng.random(len(own)) < own[:, 1]
                own[:, 0] *= 1 - own[:, 1]
        return observation

    def columns(self, observation: Floats) -> dict[str, Values]:
        """Coded observations, in the user's terms."""
        columns: dict[str, Values] = {}
        for each in self._coding.encodings:
            own = observation[:, self._coding.places[each.name]]
            if isinstance(each, Categorical):
                columns[each.name] = np.array([*each.labels, None], object)[own.argmax(axis=1)]
                continue
            values = each.centre + each.scale * own[:, 0]
            if (levels := self._levels.get(each.name)) is not None:
                nearest = levels[np.interp(values, levels, range(len(levels))).round().astype(int)]
                values = np.where(np.abs(nearest - values) < 1e-6 * each.scale, nearest, values)
            columns[each.name] = np.where(each.seen_missing & (own[:, -1] > 0.5), np.nan, values)
        return columns


def repeated(values: Floats) -> Bools:
    """Whether each is one of a few levels, or a value that many rows share."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts[index] > len(values) / 20) | (len(counts) <= 20)


class Runs:
    """Wear and heat build up slowly. If the logger never kept an action up for long, nothing in the
    logs shows what that does, however ordinary each single step looks."""

    def __init__(self, logs: Logs) -> None:
        self._usual = logs.action.mean(axis=0)
        sums = (faded(logs.action - self._usual, logs.step, rate) for rate in _SLOW_RATES)
        logged = join(*sums)
        spread = logged.T @ logged / len(logged)
        # Each rate on its own: the contrasts between two are not slow.
        same_rate = np.kron(np.eye(len(_SLOW_RATES)), np.ones((len(self._usual),) * 2))
        self._metric = whitener(spread * same_rate)
        edge = np.quantile(np.linalg.norm(logged @ self._metric, axis=1), _INSIDE)
        self._metric /= max(edge, 1e-9)
        self._rate = np.repeat(_SLOW_RATES, len(self._usual))

    def extended(self, sums: Floats, action: Floats) -> Floats:
        news = np.tile(action - self._usual, len(_SLOW_RATES)) * np.sqrt(1 - self._rate**2)
        return self._rate * sums + news

    def empty(self, count: int) -> Floats:
        return np.zeros((count, len(self._rate)))

    def strangeness(self, sums: Floats) -> Floats:
        """0 within the logs, and 1 from a quarter as far again."""
        return (4 * np.linalg.norm(sums @ self._metric, axis=1) - 4).clip(0, 1)
