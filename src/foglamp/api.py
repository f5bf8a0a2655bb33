"""The verbs. Each imports what only it needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, get_args

import numpy as np

from foglamp.bridge.blueprint import Bridges, Settings
from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError, listing, require_count, require_mapping
from foglamp.kernels.features import Kernel
from foglamp.learning import PESSIMISM
from foglamp.logs.shards import Data, ShardedLogs
from foglamp.models import checked, model_of
from foglamp.policies.learned import Policy
from foglamp.policies.limits import Limit, as_limits
from foglamp.policies.playing import AnyPolicy, require_policy
from foglamp.results.budgets import Budgets, total_of
from foglamp.results.estimate import Estimate, check_level
from foglamp.results.ledger import Totals, check_totals
from foglamp.sharded import ShardedModel
from foglamp.unconfounded.model import PredictiveModel

if TYPE_CHECKING:
    from foglamp.learning.online.result import TrainingResult
    from foglamp.learning.result import Result

_FEWEST_STEPS = 20
_LEAVES, _MOST_LEAVES = 6, 16


def fit(
    logs: Data,
    *,
    seed: int = 0,
    kernel: Kernel = "gaussian",
    bridges: Bridges = "auto",
    regularize: bool = True,
    client: Any = None,
) -> BridgeModel | PredictiveModel | ShardedModel:
    """Fit once, to `evaluate` or `compare` any number of policies.

    Logs with proxies get the bridge model. Others get the predictive-state model, which assumes
    no hidden confounding and can also `forecast`.

    `bridges="auto"` shares one fit among the steps unless the logs show that the dynamics
    change with time. `regularize=False` is the paper's plain two-stage fit, without penalties or
    any choice of directions: it is for exact moments and for research, not for noisy logs.
    A Dask `client` works on the shards of logs that are too large for memory.
    """
    require_count("seed", seed, 0)
    for name, given, options in (("kernel", kernel, Kernel), ("bridges", bridges, Bridges)):
        if given not in get_args(options):
            raise FoglampError(
                f"{name} must be one of {listing(get_args(options))}, not {given!r}."
            )
    settings = Settings(seed=seed, kernel=kernel, bridges=bridges, regularize=regularize)
    if isinstance(logs, ShardedLogs):
        return ShardedModel.of(_on(client, logs), settings)
    return model_of(logs, settings)


def _on(client: Any, logs: ShardedLogs) -> ShardedLogs:
    return logs if client is None else replace(logs, client=client)


def evaluate(
    source: Any,
    policy: AnyPolicy,
    *,
    seed: int = 0,
    kernel: Kernel = "gaussian",
    bridges: Bridges = "auto",
    episodes: int | None = None,
    costs: str | Iterable[str] | None = None,
    level: float = 0.95,
    client: Any = None,
    **totals: Unpack[Totals],
) -> Estimate:
    """What `policy` would earn and risk over an episode, with intervals.

    `source` is logs, or a Gymnasium environment, in which it plays `episodes` (by default 100).
    An environment's `costs` are by default those that the policy was learned with, or "cost".
    """
    check_totals(totals)
    if not hasattr(source, "reset"):
        if episodes is not None or costs is not None:
            raise FoglampError("episodes and costs are for an environment, not for logs.")
        model = fit(source, seed=seed, kernel=kernel, bridges=bridges, client=client)
        return model.evaluate(policy, level=level, **totals)
    from foglamp.environments.judging import evaluate_in
    from foglamp.environments.rig import Rig

    episodes = 100 if episodes is None else episodes
    check_level(level)
    require_count("episodes", episodes, 1)
    require_count("seed", seed, 0)
    require_policy(policy)
    if costs is None and isinstance(policy, Policy):
        costs = policy.roles.costs or None
    rig = Rig(source, _names(costs), totals.get("horizon"))
    return evaluate_in(rig, policy, episodes, level, totals, np.random.default_rng(seed))


def learn(
    logs: Data,
    *,
    budgets: Budgets | None = None,
    allowed: Limit | Iterable[Limit] | None = None,
    uses: Sequence[str] | None = None,
    randomize: bool = False,
    tree: bool | int = False,
    pessimism: float = PESSIMISM,
    seed: int = 0,
    kernel: Kernel = "gaussian",
    bridges: Bridges = "auto",
    level: float = 0.95,
    client: Any = None,
    **totals: Unpack[Totals],
) -> "Result":
    """The policy with the best worst case within `budgets`, judged on held-out episodes.

    `allowed` holds hard limits, from `never` and `largest_change`.
    `uses` limits the columns that the policy reads, not those that are adjusted for.
    `tree` asks for a decision tree, of at most that many leaves or, if True, of at most six.
    `pessimism` is the confidence region's radius, in standard errors; 0 trusts the estimates.
    """
    from foglamp.learning.study import Study

    _check_learning(budgets, level, seed, totals)
    leaves = _LEAVES if tree is True else tree
    if tree is not False and not (isinstance(leaves, Integral) and 2 <= leaves <= _MOST_LEAVES):
        raise FoglampError(
            f"tree is True, or a number of leaves from 2 to {_MOST_LEAVES}, not {tree!r}."
        )
    study = Study(
        logs=_on(client, logs) if isinstance(logs, ShardedLogs) else checked(logs).in_blocks(),
        fit=partial(fit, seed=seed, kernel=kernel, bridges=bridges),
        budgets=dict(budgets or {}),
        totals=totals,
        uses=uses,
        allowed=as_limits(allowed),
        randomize=randomize,
        pessimism=pessimism,
        level=level,
        seed=seed,
    )
    return study.learn_tree(leaves) if leaves else study.learn()


def train(
    env: Any,
    *,
    budgets: Budgets | None = None,
    allowed: Limit | Iterable[Limit] | None = None,
    steps: int = 5000,
    costs: str | Iterable[str] | None = None,
    verdict_episodes: int | None = None,
    logs: Data | None = None,
    start_policy: AnyPolicy | None = None,
    checkpoint: str | PathLike[str] | None = None,
    seed: int = 0,
    level: float = 0.95,
    progress: Callable[[str, int, int], None] | None = None,
    **totals: Unpack[Totals],
) -> "TrainingResult":
    """Learn a policy within `budgets` from `steps` in a Gymnasium environment, then judge it.

    Args:
        allowed: Hard limits, from `never` and `largest_change`. Every trial keeps them too.
        costs: Others to record, besides those with budgets. Without either, "cost" if there is one.
        verdict_episodes: Fresh episodes to judge by. By default as many as the budgets seem to
            need, up to 100,000 steps.
        logs: Earlier episodes of the same environment, to start from.
        start_policy: A safe policy, to explore around until the learned one seems safe too.
        checkpoint: A file that keeps every step. If it exists, training goes on from it.
        progress: Called now and then with what is being done, how much is done, and of how much.
    """
    from foglamp.environments.rig import Rig
    from foglamp.learning.online.training import Training

    _check_learning(budgets, level, seed, totals)
    require_count("steps", steps, _FEWEST_STEPS if logs is None else 0)
    if verdict_episodes is not None:
        require_count("verdict_episodes", verdict_episodes, 0)
    if start_policy is not None:
        require_policy(start_policy)
    if logs is not None:
        logs = checked(logs.sample if isinstance(logs, ShardedLogs) else logs)
    named = (*(budgets or ()), *(_names(costs) or ()))
    return Training(
        rig=Rig(env, _names(named) if named or costs is not None else None, totals.get("horizon")),
        budgets=budgets or {},
        allowed=as_limits(allowed),
        steps=steps,
        verdict_episodes=verdict_episodes,
        logs=logs,
        start_policy=start_policy,
        checkpoint=None if checkpoint is None else Path(checkpoint),
        level=level,
        totals=totals,
        seed=seed,
        progress=progress or (lambda doing, done, total: None),
    ).run()


def _check_learning(budgets: Budgets | None, level: float, seed: int, totals: Totals) -> None:
    check_level(level)
    check_totals(totals)
    require_count("seed", seed, 0)
    require_mapping("budgets", budgets, '{"harm": 0.6}')
    for name, budget in (budgets or {}).items():
        total_of(name, budget, np.ones(1))


def _names(given: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))
