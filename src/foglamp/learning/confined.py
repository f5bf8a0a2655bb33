"""Choosing a policy on the predictive state from logs, where no trial can correct the model."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from foglamp.arrays import Floats
from foglamp.learning.learner import Learner, Stage
from foglamp.learning.margins import LEAST_AIM
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.shield import Window
from foglamp.psr.identify import ITERATIONS
from foglamp.results.ledger import Ledger
from foglamp.unconfounded.model import PredictiveModel

_SEARCH = Stage(rounds=36, heat=(1, 0.2))
_ADJUST = Stage(rounds=20, heat=(0.5, 0.1))
_PROPOSALS = 3
_POWER = 0.9


def choose_confined(
    model: PredictiveModel,
    ledger: Ledger,
    budgets: dict[str, float],
    windows: dict[str, Window],
    uses: tuple[str, ...],
    *,
    pessimism: float,
    level: float,
    rng: np.random.Generator,
) -> StatePolicy:
    """The estimator that will judge the policy checks each proposal, on the search's own rows.
    The aims are lowered until one leaves the margin that the held-out verdict will need."""
    learner = Learner(uses, windows, len(model.logs), rng, offline=True)
    learner.refit(model.logs, ITERATIONS)
    checked = [name for name in budgets if name not in windows]
    costs = [ledger.names.index(name) for name in checked]
    limits, (least, most) = (
        np.array([budgets[name] for name in checked]),
        np.array(ledger.range)[:, costs],
    )

    def propose(aims: Floats, stage: Stage) -> tuple[StatePolicy, Floats]:
        stage, timed = replace(stage, caution=pessimism), not model.logs.continuing
        policy, imagined = learner.improve(
            ledger, budgets | dict(zip(checked, aims, strict=True)), stage, timed=timed
        )
        return replace(policy, budgets=budgets), imagined[costs].mean(axis=1)

    aims, tried = limits, []
    policy, imagined = propose(aims, _SEARCH)
    if not costs:
        return propose(aims, _ADJUST)[0]
    for _ in range(_PROPOSALS):
        measured = model.measure(ledger, policy)[0][0]
        error = np.sqrt(measured.variances["sampling"][costs])
        room = np.sqrt(2) * NormalDist().inv_cdf(_POWER) * error
        needed = np.nan_to_num(measured.limits(level)[1][costs] + room, nan=np.inf)
        excess = (needed - error - limits).clip(0) / np.maximum(most - least, 1e-300)
        tried.append((np.minimum(excess, 1).sum(), policy))
        lowest = np.minimum(least + LEAST_AIM * (limits - least), limits)
        last, aims = aims, np.clip(imagined + limits - needed, lowest, limits)
        if not excess.any() or (aims == last).all() or len(tried) == _PROPOSALS:
            break
        policy, imagined = propose(aims, _ADJUST)
    return min(tried, key=lambda each: each[0])[1]
