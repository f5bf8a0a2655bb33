"""Evaluate and learn safe decision policies when the true state is hidden."""

from foglamp.api import evaluate, fit, learn
from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError, LogsError, PolicyError
from foglamp.learning.result import Result
from foglamp.logs.episodes import Logs
from foglamp.logs.read import read_logs
from foglamp.policies.learned import Policy, load
from foglamp.policies.rules import always, column, from_history, logged
from foglamp.results.budgets import per_step
from foglamp.results.estimate import Estimate, Interval

__all__ = [
    "BridgeModel",
    "Estimate",
    "FoglampError",
    "Interval",
    "Logs",
    "LogsError",
    "Policy",
    "PolicyError",
    "Result",
    "always",
    "column",
    "evaluate",
    "fit",
    "from_history",
    "learn",
    "load",
    "logged",
    "per_step",
    "read_logs",
]
