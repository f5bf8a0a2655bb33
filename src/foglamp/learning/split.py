"""The episodes in two parts: one to search on, and one that judges what the search found."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError, listing
from foglamp.learning.headroom import Headroom
from foglamp.learning.planning.choosing import Chooser
from foglamp.learning.planning.preparing import prepare
from foglamp.learning.result import Result
from foglamp.logs.episodes import Logs
from foglamp.logs.shards import Data
from foglamp.policies.allowed import compile_limits
from foglamp.policies.learned import Policy
from foglamp.policies.rules import logged
from foglamp.results.budgets import (
    Budgets,
    joint_level,
    judge,
    open_accounts,
    total_budgets,
    windows_in,
)
from foglamp.unconfounded.model import PredictiveModel

if TYPE_CHECKING:
    from foglamp.learning.study import Study

_HELD_OUT = 0.25
_HELD_OUT_FOR_VERDICT = 0.5

Fitted = BridgeModel | PredictiveModel


class Split:
    """The verdicts on all the `policies` hold together."""

    def __init__(self, study: "Study", *, policies: int) -> None:
        self._study, self._uses = study, usable(study.logs, study.uses)
        self._logs: Data
        self._logs, self.ledger = open_accounts(study.logs, study.budgets, study.totals)  # type: ignore[type-var]
        sample = self._logs.sample
        self._allowed = compile_limits(
            study.allowed,
            {name: sample.columns[name].labels for name in self._uses},
            sample.roles.action_columns,
            sample.actions,
            sample.action_bounds,
        )
        if self._allowed:
            self._allowed.room(sample.columns, len(sample), None)
        self._level = joint_level(study.level, len(study.budgets) * policies)
        self.windows = windows_in(study.budgets)
        self.rng = np.random.default_rng(study.seed)
        share = _HELD_OUT_FOR_VERDICT if study.budgets else _HELD_OUT
        self._held_out = self.rng.permutation(sample.episodes) < share * sample.episodes

    @cached_property
    def model(self) -> Fitted:
        """Of logs in shards, the first is searched and all the others judge."""
        logs = self._logs
        model = self._study.fit(
            logs.select(~self._held_out) if isinstance(logs, Logs) else logs.sample
        )
        assert isinstance(model, BridgeModel | PredictiveModel)
        return model

    def _planned(self, budgets: Budgets) -> dict[str, float]:
        return total_budgets(
            {k: v for k, v in budgets.items() if k not in self.windows}, self.ledger
        )

    def limits(self, budgets: Budgets) -> Floats:
        return np.array([*self._planned(budgets).values()])

    @property
    def headroom(self) -> Headroom:
        names = tuple(self._planned(self._study.budgets))
        return Headroom(judge=self.model, ledger=self.ledger, names=names, level=self._level)

    def chooser(self, leaves: int | None = None) -> Callable[[Floats], Policy]:
        """Gives the best policy within some limits. With `leaves`, the best tree."""
        model, study = self.model, self._study
        if isinstance(model, PredictiveModel):
            markov = None if self.windows else model.markov
            if not (markov or leaves):
                from foglamp.learning.gradient.confined import ConfinedChooser

                return ConfinedChooser(
                    self.headroom,
                    self.windows,
                    self._allowed,
                    self._uses,
                    pessimism=study.pessimism,
                    rng=self.rng,
                )
            model = markov or model.remembering
        return Chooser(
            *prepare(
                model.fit,
                self.ledger,
                self._uses,
                model.blueprint.settings.kernel,
                self.rng,
                leaves=leaves,
                allowed=self._allowed,
            ),
            self.headroom,
            pessimism=study.pessimism,
            randomize=study.randomize and not leaves,
        )

    def judged(self, policies: list[Policy], budgets: list[Budgets]) -> list[Result]:
        del self.model  # Two fits need not be in memory at once.
        study, ledger = self._study, self.ledger
        logs, digest = self._logs, study.logs.digest()
        model = study.fit(
            logs.select(self._held_out) if isinstance(logs, Logs) else logs.without_sample()
        )
        compared = model.knows_logger(ledger)
        estimates = model.estimates(ledger, self._level, [*policies, *[logged()] * compared])
        survival = [each.evidence.measured.survival for each in estimates if each.evidence]
        results = []
        for policy, own, estimate, reach in zip(
            policies, budgets, estimates, survival, strict=False
        ):
            steps_lost = (survival[-1] if compared else np.ones(ledger.horizon)) - reach
            limits = total_budgets(own, ledger)
            results.append(
                Result.of(
                    replace(policy, roles=study.logs.roles, data_hash=digest),
                    own,
                    limits,
                    *judge(limits, self.windows, estimate, steps_lost, self._logs, ledger),
                    estimate=estimate,
                    improvement=model.difference(estimate, estimates[-1]) if compared else None,
                    study=study,
                )
            )
        return results


def usable(logs: Data, uses: Sequence[str] | None) -> tuple[str, ...]:
    observed = logs.roles.observed
    names = observed if uses is None else [uses] if isinstance(uses, str) else uses
    if unknown := [name for name in names if name not in observed]:
        raise FoglampError(
            f"uses names {listing(unknown)}, but a policy may read only covariates and proxies:"
            f" {listing(observed)}."
        )
    return tuple(name for name in observed if name in names)
