"""Evaluate and learn safe decision policies when the true state is hidden."""

from contextlib import suppress

from foglamp.api import evaluate, fit, learn, train
from foglamp.bridge.model import BridgeModel
from foglamp.errors import EnvError, FoglampError, LogsError, PolicyError
from foglamp.interval import Interval
from foglamp.learning.frontier import Frontier
from foglamp.learning.result import Result, TrainingResult, TreeResult
from foglamp.logs.episodes import Logs
from foglamp.logs.shards import ShardedLogs
from foglamp.policies.learned import Policy
from foglamp.policies.limits import largest_change, never
from foglamp.policies.rules import always, column, from_history, logged
from foglamp.psr.forecast import Forecast
from foglamp.readers.read import read_logs
from foglamp.results.budgets import chance, per_step, window
from foglamp.results.distribution import Distribution
from foglamp.results.estimate import Estimate
from foglamp.results.ranking import Ranking
from foglamp.saving import load
from foglamp.unconfounded.forecaster import Forecaster
from foglamp.unconfounded.model import PredictiveModel

with suppress(ImportError):  # A saved policy can act where there is only NumPy.
    import foglamp.tasks  # noqa: F401  (It registers the environments.)

__all__ = [
    "BridgeModel",
    "Distribution",
    "EnvError",
    "Estimate",
    "FoglampError",
    "Forecast",
    "Forecaster",
    "Frontier",
    "Interval",
    "Logs",
    "LogsError",
    "Policy",
    "PolicyError",
    "PredictiveModel",
    "Ranking",
    "Result",
    "ShardedLogs",
    "TrainingResult",
    "TreeResult",
    "always",
    "chance",
    "column",
    "evaluate",
    "fit",
    "from_history",
    "largest_change",
    "learn",
    "load",
    "logged",
    "never",
    "per_step",
    "read_logs",
    "train",
    "window",
]
