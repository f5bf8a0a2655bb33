"""Learning from logs: search on some episodes, then judge on the others."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError, LogsError, listing
from foglamp.learning.result import Result
from foglamp.learning.search import Candidate, Limits, Search
from foglamp.learning.setting import prepare
from foglamp.logs.episodes import Logs
from foglamp.policies.learned import Policy
from foglamp.policies.rules import logged
from foglamp.results.budgets import joint_level, judge, overall
from foglamp.results.ledger import Ledger

PESSIMISM = 1.0
_FEWEST_EPISODES = 40
_HELD_OUT = 0.25
_HELD_OUT_FOR_VERDICT = 0.5
_POWER = 0.9
"""The search leaves margin enough that its policy should be shown safe this often."""
_ROUNDS = 12
_ROUNDS_PER_BUDGET = 10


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
    with np.errstate(over="ignore", invalid="ignore"):  # The search discards plans that overflow.
        policy = _search(
            fit(logs.select(~held_out)),
            ledger,
            budgets,
            usable,
            randomize=randomize,
            pessimism=pessimism,
            level=level,
            rng=rng,
        )
    policy = replace(policy, data_hash=logs.digest())
    return _judged(policy, fit(logs.select(held_out)), ledger, level)


def _search(
    model: BridgeModel,
    ledger: Ledger,
    budgets: dict[str, float],
    uses: tuple[str, ...],
    *,
    randomize: bool,
    pessimism: float,
    level: float,
    rng: np.random.Generator,
) -> Policy:
    planner, observer, propensity = prepare(model.fit, ledger, uses, model.kernel, rng)
    costs = np.array([ledger.names.index(name) for name in budgets], int)
    search = Search(planner, costs, pessimism)

    def as_policy(candidates: list[Candidate], mixture: Floats) -> Policy:
        return Policy(
            actions=model.logs.actions,
            observer=observer,
            edges=tuple(planner.edges),
            plans=tuple(tuple(choice.scores for choice in each.plan) for each in candidates),
            mixture=mixture,
            propensity=propensity,
            roles=model.logs.roles,
            budgets=budgets,
        )

    # The verdict has as many episodes as the search. A cost must clear the half-width of its
    # interval, and the difference between two independent estimates.
    quantile = NormalDist().inv_cdf
    room = np.sqrt(2) * quantile(_POWER ** (1 / max(len(costs), 1)))
    caution = np.full(len(costs), quantile(0.5 + level / 2) + room)
    limits = Limits(budgets=np.array([*budgets.values()]), caution=caution)
    search.explore(limits, _ROUNDS)
    if budgets:
        # The operators' regions are approximate. Set the margins by the evaluator that will judge.
        candidates, mixture = search.best(limits, randomize=True)
        typical = candidates[mixture.argmax()]
        measured = model.measure(as_policy([typical], np.ones(1)), ledger)
        margin = measured.limits(level)[1] - measured.value
        margin += room * np.sqrt(measured.variances["sampling"])
        if np.isfinite(margin).all():
            limits = Limits(
                budgets=limits.budgets - (measured.value[costs] - typical.costs),
                caution=np.minimum(margin[costs] / typical.errors, 3 * caution),
            )
        search.explore(limits, _ROUNDS_PER_BUDGET * (1 + min(len(costs), 4)))
    return as_policy(*search.best(limits, randomize=randomize))


def _judged(policy: Policy, model: BridgeModel, ledger: Ledger, level: float) -> Result:
    logger = improvement = None
    if model.logs.continuing or ledger.horizon <= model.logs.horizon:
        estimate, logger, improvement = model.contrast(policy, logged(), ledger, level)
    else:
        estimate = model.report(model.measure(policy, ledger), ledger, level, policy)
    verdicts, reasons = judge(policy.budgets, estimate, logger, ledger)
    return Result(
        policy=replace(policy, verdict=overall(verdicts)),
        estimate=estimate,
        improvement=improvement,
        budgets=policy.budgets,
        verdicts=verdicts,
        notes=tuple(reasons),
    )


def _usable(logs: Logs, uses: Sequence[str] | None) -> tuple[str, ...]:
    observed = logs.roles.observed
    names = observed if uses is None else [uses] if isinstance(uses, str) else uses
    if unknown := [name for name in names if name not in observed]:
        raise FoglampError(
            f"uses names {listing(unknown)}, but a policy may read only covariates and proxies:"
            f" {listing(observed)}."
        )
    return tuple(name for name in observed if name in names)
