"""Choosing a policy on the predictive state from logs, where no trial can correct the model."""

from dataclasses import replace

import numpy as np

from foglamp.arrays import Floats
from foglamp.learning.gradient.learner import Learner, Stage
from foglamp.learning.headroom import LEAST_AIM, Headroom
from foglamp.policies.allowed import Allowed
from foglamp.policies.learned import Policy
from foglamp.policies.shield import Window
from foglamp.psr.identify import ITERATIONS
from foglamp.results.budgets import total_budgets

_SEARCH = Stage(rounds=36, heat=(1, 0.2))
_ADJUST = Stage(rounds=20, heat=(0.5, 0.1))
_PROPOSALS = 3


class ConfinedChooser:
    """The aims are lowered until a proposal leaves the margin that the verdict will need."""

    def __init__(
        self,
        headroom: Headroom,
        windows: dict[str, Window],
        allowed: Allowed | None,
        uses: tuple[str, ...],
        *,
        pessimism: float,
        rng: np.random.Generator,
    ) -> None:
        self._headroom, self._pessimism, logs = headroom, pessimism, headroom.judge.logs
        self._implied = total_budgets(windows, headroom.ledger)
        self._learner = Learner(uses, windows, allowed, len(logs), rng, offline=True)
        self._learner.refit(logs, ITERATIONS)

    def __call__(self, limits: Floats) -> Policy:
        least, most = np.array(self._headroom.ledger.range)[:, self._headroom.costs]
        aims, tried = limits, []
        policy, imagined = self._propose(aims, _SEARCH)
        if not len(limits):
            return self._propose(aims, _ADJUST)[0]
        for _ in range(_PROPOSALS):
            need = self._headroom(policy)
            excess = (need.needed - need.error - limits).clip(0) / np.maximum(most - least, 1e-300)
            tried.append((np.minimum(excess, 1).sum(), policy))
            lowest = np.minimum(least + LEAST_AIM * (limits - least), limits)
            last = aims
            aims = np.clip(imagined + limits - need.needed, lowest, limits)
            if not excess.any() or (aims == last).all() or len(tried) == _PROPOSALS:
                break
            policy, imagined = self._propose(aims, _ADJUST)
        return min(tried, key=lambda each: each[0])[1]

    def _propose(self, aims: Floats, stage: Stage) -> tuple[Policy, Floats]:
        headroom = self._headroom
        policy, imagined = self._learner.improve(
            headroom.ledger,
            self._implied | dict(zip(headroom.names, aims, strict=True)),
            replace(stage, caution=self._pessimism),
            timed=not headroom.judge.logs.continuing,
        )
        return policy, imagined[headroom.costs].mean(axis=1)
