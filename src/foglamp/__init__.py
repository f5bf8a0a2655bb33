"""Evaluate and learn safe decision policies when the true state is hidden."""

from importlib import import_module

from foglamp.registration import register_environments

register_environments()

# Each name loads when first used, so that a command starts quickly. `__init__.pyi` has the types.
_NAMES = {
    "api": ["evaluate", "fit", "learn", "train"],
    "bridge.model": ["BridgeModel"],
    "errors": ["EnvError", "FoglampError", "LogsError", "PolicyError"],
    "interval": ["Interval"],
    "learning.frontier": ["Frontier"],
    "learning.result": ["Result", "TreeResult"],
    "learning.online.result": ["TrainingResult"],
    "logs.episodes": ["Logs"],
    "logs.shards": ["ShardedLogs"],
    "policies.learned": ["Policy"],
    "policies.limits": ["largest_change", "never"],
    "policies.rules": ["always", "column", "from_history", "logged"],
    "psr.forecast": ["Forecast"],
    "readers.read": ["read_logs"],
    "results.budgets": ["chance", "per_step", "window"],
    "results.distribution": ["Distribution"],
    "results.estimate": ["Estimate"],
    "results.ranking": ["Ranking"],
    "saving": ["load"],
    "sharded": ["ShardedModel"],
    "unconfounded.forecaster": ["Forecaster"],
    "unconfounded.model": ["PredictiveModel"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'foglamp' has no attribute {name!r}")
    return getattr(import_module(f"foglamp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
