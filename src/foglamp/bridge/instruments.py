"""Each row's features: of its covariates, of its proxies, and ψ of its instruments and past."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.confounders import fit_covariates
from foglamp.kernels.features import (
    Features,
    Kernel,
    fit_features,
    indicators,
    join,
    lagged,
    product,
)
from foglamp.kernels.moments import CHUNK
from foglamp.logs.episodes import Column, Logs

_LEADING = 8
"""How many of a group's features carry over to later steps, or are crossed with the action."""
_MOST_CROSSED_ACTIONS = 8


@dataclass(frozen=True, kw_only=True)
class RowFeatures:
    covariates: Features
    proxies: Features
    instruments: Features
    outcomes: Features

    def __call__(
        self, logs: Logs, rows: slice, horizon: int
    ) -> tuple[Floats, Floats, list[Floats]]:
        """A constant with the covariates' features, the proxies' features, and ψ in blocks.

        Each block of ψ gets a penalty of its own, so that useless ones drop out. `horizon` is that
        of all the logs, of which these may be a part.
        """
        step = logs.step[rows]
        columns = {name: column[rows] for name, column in observed_columns(logs).items()}
        covariates = self.covariates(columns, len(step))
        proxies, instruments, outcomes = (
            features(columns, len(step), covariates)
            for features in (self.proxies, self.instruments, self.outcomes)
        )
        controls = join(np.ones((len(step), 1)), covariates)
        if not proxies.shape[1]:
            return controls, proxies, []
        blocks = np.hsplit(instruments, [self.instruments.linear_width])
        action = indicators(logs.action[rows], len(logs.actions))
        crossed = action if action.shape[1] <= _MOST_CROSSED_ACTIONS else controls[:, :1]
        blocks += [product(crossed, block[:, :_LEADING]) for block in blocks]
        if horizon > 1:
            early = indicators(step, 2)
            signs = proxies[:, : self.proxies.linear_width]
            results = outcomes[:, : self.outcomes.linear_width]
            last_step = [
                join(action, signs),
                join(covariates[:, :_LEADING], blocks[0][:, :_LEADING]),
                product(crossed, outcomes),
                product(crossed, proxies[:, :_LEADING]),
            ]
            summary = join(action, signs[:, :_LEADING], product(crossed, results))
            blocks += [
                # An instrument measured once says most about the first step.
                early[:, :1] * instruments,
                early,
                *(lagged(block, step, 1) for block in last_step),
                lagged(summary, step, 2),
                lagged(summary + lagged(summary, step, 1), step, 3),
            ]
        return controls, proxies, [block for block in blocks if block.shape[1]]

    def widths(self, logs: Logs) -> tuple[int, Ints]:
        """The number of controls, and the block of each of ψ's features."""
        controls, _, blocks = self(logs, slice(1), logs.horizon)
        sizes = [block.shape[1] for block in blocks]
        return controls.shape[1], np.repeat(np.arange(len(blocks)), sizes)


def fit_row_features(logs: Logs, kernel: Kernel, rng: np.random.Generator) -> RowFeatures:
    columns, roles = observed_columns(logs), logs.roles
    affordable = int(np.sqrt(len(logs) / len(logs.actions)))

    def fit(
        names: tuple[str, ...], per_column: int, most: int, given: Features | None = None
    ) -> Features:
        landmarks = min(affordable, 4 + per_column * len(names), most)
        return fit_features(
            columns, names, kernel=kernel, landmarks=landmarks, rng=rng, given=given
        )

    covariates = fit_covariates(
        logs, kernel, min(affordable, 4 + 16 * len(roles.covariates), 80), rng
    )
    return RowFeatures(
        covariates=covariates,
        proxies=fit(roles.proxies, 4, 32, covariates),
        instruments=fit(roles.instruments, 2, 24, covariates),
        outcomes=fit(roles.outcomes, 3, 16),
    )


def observed_columns(logs: Logs) -> dict[str, Column]:
    outcomes = zip(logs.roles.outcomes, logs.outcomes.T, strict=True)
    return {**logs.columns, **{name: Column(values) for name, values in outcomes}}


def episode_chunks(logs: Logs) -> Iterator[slice]:
    """Runs of whole episodes, each about a chunk long."""
    starts = np.append(np.flatnonzero(logs.step == 0), len(logs))
    cuts = np.unique(starts[starts.searchsorted([*range(0, len(logs), CHUNK), len(logs)])])
    return map(slice, cuts[:-1], cuts[1:])
