"""The part of a predictive-state model that forecasts, and needs no logs to."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from foglamp.logs.episodes import Logs
from foglamp.logs.roles import Roles
from foglamp.psr.forecast import Ensemble, Forecast, forecast
from foglamp.psr.identify import ITERATIONS, Dynamics, identify
from foglamp.results.estimate import check_level
from foglamp.unconfounded.history import coded_history

_MOST_MEMBERS = 4
_POOLED_ROWS = 8000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Forecaster:
    """What `load` returns for a predictive-state model, if it is not given the logs."""

    ensemble: Ensemble
    roles: Roles
    seed: int

    def forecast(self, history: Any, actions: Any, *, level: float = 0.95) -> Forecast:
        """As `PredictiveModel.forecast`."""
        check_level(level)
        coded = coded_history(history, actions, self.ensemble.coding, self.roles.action_columns)
        return forecast(self.ensemble, *coded, self.roles, level, np.random.default_rng(self.seed))


def fit_members(logs: Logs, rng: np.random.Generator) -> list[Dynamics]:
    """A fit to free runs depends on where it starts, so several are pooled if that is cheap."""
    fit = partial(identify, logs, logs.roles.covariates, rng, iterations=ITERATIONS, free_run=True)
    first = fit()
    more = min(_MOST_MEMBERS, _POOLED_ROWS // len(logs)) - 1
    others = [fit() for _ in range(more)] if first.free_running else []
    return [first, *(each for each in others if each.free_running)]
