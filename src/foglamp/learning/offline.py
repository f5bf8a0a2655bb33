"""Learning from logs: search on some episodes, then judge on the others."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError, LogsError, listing
from foglamp.learning.choosing import Chooser
from foglamp.learning.result import Result
from foglamp.logs.episodes import Logs
from foglamp.policies.learned import Policy
from foglamp.policies.rules import logged
from foglamp.results.budgets import joint_level, judge, overall
from foglamp.results.ledger import Ledger

PESSIMISM = 1.0
_FEWEST_EPISODES = 40
_HELD_OUT = 0.25
_HELD_OUT_FOR_VERDICT = 0.5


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
        units = "blocks of rows" if logs.continuing else "episodes"
        raise LogsError(
            f"{logs.source} has {logs.episodes} {units}. Learning a policy and checking it on"
            f" others takes at least {_FEWEST_EPISODES}."
        )
    if not 0 <= pessimism < np.inf:
        raise FoglampError(f"pessimism counts standard errors, from 0 up, not {pessimism!r}.")
    share = _HELD_OUT_FOR_VERDICT if budgets else _HELD_OUT
    held_out = rng.permutation(logs.episodes) < share * logs.episodes
    level = joint_level(level, len(budgets))
    with np.errstate(over="ignore", invalid="ignore"):  # The search discards plans that overflow.
        model = fit(logs.select(~held_out))
        chooser = Chooser(model, ledger, budgets, usable, pessimism=pessimism, rng=rng)
        policy = replace(chooser.choose(level, randomize=randomize), data_hash=logs.digest())
    del model, chooser  # Two fits need not be in memory at once.
    return _judged(policy, fit(logs.select(held_out)), ledger, level)


def _judged(policy: Policy, model: BridgeModel, ledger: Ledger, level: float) -> Result:
    measured, improvement = model.measure(policy, ledger), None
    estimate = model.report(measured, ledger, level, policy)
    steps_lost = np.ones(ledger.horizon) - measured.survival
    if model.logs.continuing or ledger.horizon <= model.logs.horizon:
        gained = measured - model.measure(logged(), ledger)
        improvement = model.report(gained, ledger, level, policy, logged())
        steps_lost = np.zeros(ledger.horizon) - gained.survival
    verdicts, reasons = judge(policy.budgets, estimate, steps_lost, model.logs, ledger)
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
