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
from foglamp.policies.shield import Window
from foglamp.results.budgets import Budgets, joint_level, judge, overall, total_budgets, windows_in
from foglamp.results.ledger import Ledger
from foglamp.results.model import Model
from foglamp.unconfounded.model import PredictiveModel

PESSIMISM = 1.0
_FEWEST_EPISODES = 40
_HELD_OUT = 0.25
_HELD_OUT_FOR_VERDICT = 0.5


def learn_from_logs(
    logs: Logs,
    fit: Callable[[Logs], BridgeModel | PredictiveModel],
    ledger: Ledger,
    *,
    budgets: Budgets,
    uses: Sequence[str] | None,
    randomize: bool = False,
    pessimism: float = PESSIMISM,
    level: float = 0.95,
    seed: int,
) -> Result:
    rng = np.random.default_rng(seed)
    usable, limits, windows = (
        _usable(logs, uses),
        total_budgets(budgets, ledger),
        windows_in(budgets),
    )
    if windows and logs.roles.proxies:
        raise FoglampError(
            "A window limit is kept by planning on the predictive-state model, which is for logs"
            " without proxies. Give a limit on the episode's total, or per_step."
        )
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
        exact = model if isinstance(model, BridgeModel) else None if windows else model.markov
        if exact:
            chooser = Chooser(exact, model, ledger, limits, usable, pessimism=pessimism, rng=rng)
            policy: Policy = replace(chooser.choose(level, randomize=randomize), roles=logs.roles)
            del chooser
        else:
            from foglamp.learning.confined import choose_confined

            assert isinstance(model, PredictiveModel)
            policy = choose_confined(
                model, ledger, limits, windows, usable, pessimism=pessimism, level=level, rng=rng
            )
    del model, exact  # Two fits need not be in memory at once.
    policy = replace(policy, data_hash=logs.digest())
    return _judged(policy, windows, fit(logs.select(held_out)), ledger, level)


def _judged(
    policy: Policy, windows: dict[str, Window], model: Model, ledger: Ledger, level: float
) -> Result:
    compared = model.logs.continuing or ledger.horizon <= model.logs.horizon
    estimates, measured = model.estimates(ledger, level, policy, *[logged()] * compared)
    steps_lost = np.full(ledger.horizon, float(not compared)) - measured[-1].survival
    verdicts, reasons = judge(policy.budgets, windows, estimates[0], steps_lost, model.logs, ledger)
    return Result(
        policy=replace(policy, verdict=overall(verdicts)),
        estimate=estimates[0],
        improvement=estimates[-1] if compared else None,
        budgets=policy.budgets,
        windows=windows,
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
