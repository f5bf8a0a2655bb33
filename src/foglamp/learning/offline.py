"""Learning from logs: search on some episodes, then judge on the others."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError, LogsError, listing
from foglamp.learning.result import Result
from foglamp.learning.search import Goal, search
from foglamp.learning.setting import prepare
from foglamp.logs.episodes import Logs
from foglamp.policies.learned import Policy
from foglamp.policies.rules import logged
from foglamp.results.budgets import joint_level, judge, overall
from foglamp.results.ledger import Ledger

import os

PESSIMISM = float(os.environ.get("PE", 1))
_FEWEST_EPISODES = 40
_HELD_OUT = 0.25
_HELD_OUT_FOR_VERDICT = 0.5
_POWER = float(os.environ.get("PO", 0.87))
"""The search leaves margin enough that its policy should be shown safe this often."""


def learn_from_logs(
    logs: Logs,
    fit: Callable[[Logs], BridgeModel],
    ledger: Ledger,
    *,
    budgets: dict[str, float],
    uses: Sequence[str] | None,
    randomize: bool,
    pessimism: float,
    level: float,
    rng: np.random.Generator,
) -> Result:
    usable = _usable(logs, uses)
    if logs.episodes < _FEWEST_EPISODES:
        raise LogsError(
            f"{logs.source} has {logs.episodes} episodes. Learning a policy and checking it on"
            f" others takes at least {_FEWEST_EPISODES}."
        )
    if not 0 <= pessimism < np.inf:
        raise FoglampError(f"pessimism counts standard errors, from 0 up, not {pessimism!r}.")
    share = _HELD_OUT_FOR_VERDICT if budgets else _HELD_OUT
    held_out = rng.permutation(logs.episodes) < share * logs.episodes
    level = joint_level(level, len(budgets))
    goal = Goal(
        costs=np.array([ledger.names.index(name) for name in budgets], int),
        budgets=np.array([*budgets.values()]),
        pessimism=pessimism,
        caution=_caution(level, share, len(budgets)),
    )

    model = fit(logs.select(~held_out))
    with np.errstate(over="ignore", invalid="ignore"):  # The search discards plans that overflow.
        planner, observer, propensity = prepare(model.fit, ledger, usable, model.kernel, rng)
        plans, mixture = search(planner, goal, randomize=randomize)
    policy = Policy(
        actions=logs.actions,
        observer=observer,
        edges=tuple(planner.edges),
        plans=tuple(tuple(choice.scores for choice in plan) for plan in plans),
        mixture=mixture,
        propensity=propensity,
        roles=logs.roles,
        data_hash=logs.digest(),
        budgets=budgets,
    )
    del model  # Two designs need not be in memory at once.
    return _judged(policy, fit(logs.select(held_out)), ledger, level)


def _judged(policy: Policy, model: BridgeModel, ledger: Ledger, level: float) -> Result:
    if model.logs.continuing or ledger.horizon <= model.logs.horizon:
        estimate, logger, improvement = model.contrast(policy, logged(), ledger, level)
    else:
        estimate = model.report(model.measure(policy, ledger), ledger, level, policy)
        logger = improvement = None
    verdicts, reasons = judge(policy.budgets, estimate, logger, ledger)
    return Result(
        policy=replace(policy, verdict=overall(verdicts)),
        estimate=estimate,
        improvement=improvement,
        budgets=policy.budgets,
        verdicts=verdicts,
        notes=tuple(reasons),
    )


def _caution(level: float, share: float, budgets: int) -> float:
    """In the search's standard errors: the held-out interval's half-width, and room for the two
    estimates to differ."""
    held_out_error, quantile = np.sqrt((1 - share) / share), NormalDist().inv_cdf
    room = quantile(_POWER ** (1 / max(budgets, 1))) * np.hypot(1, held_out_error)
    return quantile(0.5 + level / 2) * held_out_error + room


def _usable(logs: Logs, uses: Sequence[str] | None) -> tuple[str, ...]:
    observed = logs.roles.observed
    names = observed if uses is None else [uses] if isinstance(uses, str) else uses
    if unknown := [name for name in names if name not in observed]:
        raise FoglampError(
            f"uses names {listing(unknown)}, but a policy may read only covariates and proxies:"
            f" {listing(observed)}."
        )
    return tuple(name for name in observed if name in names)
