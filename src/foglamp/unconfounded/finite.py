"""The value of a policy whose actions are labels, by the bridge recursion on a predictive state.

With nothing hidden, the state is its own proxy, and each bridge is a regression on it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.blueprint import Settings
from foglamp.bridge.equations import violation
from foglamp.bridge.model import BridgeModel
from foglamp.kernels.features import indicators
from foglamp.logs.episodes import Logs
from foglamp.policies.graph import GraphPolicy
from foglamp.policies.moves import column_controller, rule_controller
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.rules import FromColumn, Logged
from foglamp.policies.tabulating import Tabulated, tabulate
from foglamp.policies.tree import TreePolicy
from foglamp.results.course import Moment
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.questions import Question
from foglamp.unconfounded.state import habits, with_covariates

_LONG = 8
_LASTING = 0.1
"""A choice lasts if it changes between steps at most this often, relative to chance."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Regressions:
    logs: Logs
    memory: Floats
    """Rows × what the past evidently adds to the present."""
    settings: Settings
    _last: list[tuple[BridgeModel, list[Any], list[Any]]] = field(default_factory=list)

    @cached_property
    def markov(self) -> BridgeModel | None:
        """The fit on the present alone, if the past seems to add nothing."""
        if self.memory.size:
            return None
        return None if self._present.blueprint.flaw else self._present

    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy
    ) -> tuple[list[Measurement], str | None]:
        model, forms = self._for(*policies)
        measured, flaw = model.measure(asked, *forms)
        if model is self.markov and self._past.size:
            wary = self.remembering.measure(asked, *policies)[0]
            measured = [m.allowing(w.value - m.value) for m, w in zip(measured, wary, strict=True)]
        elif self.memory.size and asked.horizon >= _LONG:
            forgetful = self._present.measure(asked, *forms)[0]
            measured = list(map(_allowing_for_more_memory, measured, forgetful))
        return measured, flaw

    def moments(self, ledger: Ledger, policy: AnyPolicy) -> Iterator[Moment]:
        model, (form,) = self._for(policy)
        return model.moments(ledger, form)

    @property
    def sufficiency(self) -> float:
        """The p-value of the test that the state holds all of the past that matters."""
        return violation((self.markov or self.remembering).fit)

    def _for(self, *policies: AnyPolicy) -> tuple[BridgeModel, list[AnyPolicy | Tabulated]]:
        """What a policy carries from step to step must be part of the state: its memory, or a
        choice that lasts. The last such fit is kept."""
        own = [each for each in policies if not isinstance(each, Logged)]
        if not (self._last and own and all(any(p is q for q in self._last[0][1]) for p in own)):
            forms = [tabulate(p, self.logs) if isinstance(p, StatePolicy) else p for p in own]
            carried = [
                each.memory if isinstance(each, Tabulated) else _lasting_choice(each, self.logs)
                for each in forms
            ]
            if not any(each.size for each in carried) and not any(
                isinstance(p, StatePolicy) for p in own
            ):
                return self.markov or self.remembering, list(policies)
            self._last[:] = [(self._on(np.hstack([self._past, *carried])), own, forms)]
        model, known, forms = self._last[0]
        by_identity = dict(zip(map(id, known), forms, strict=True))
        return model, [by_identity.get(id(policy), policy) for policy in policies]

    @cached_property
    def _present(self) -> BridgeModel:
        return self._on(self.memory[:, :0])

    @cached_property
    def _past(self) -> Floats:
        return np.hstack([self.memory, habits(self.logs)])

    @cached_property
    def remembering(self) -> BridgeModel:
        return self._on(self._past)

    def _on(self, memory: Floats) -> BridgeModel:
        return BridgeModel.of(with_covariates(self.logs, memory), self.settings)


def _allowing_for_more_memory(measured: Measurement, forgetful: Measurement) -> Measurement:
    """A few fading averages hold most of the past, and over many steps the rest adds up. It is
    taken to be half of what they changed, up to the size that a test would have noticed."""
    chance = np.sqrt(measured.variances["sampling"])
    return measured.allowing(np.minimum(np.abs(measured.value - forgetful.value) / 2, 1.5 * chance))


def _lasting_choice(policy: AnyPolicy, logs: Logs) -> Floats:
    """Rows × actions: the policy's first choice in each row, if that mostly holds in the next.

    Smooth features blur a threshold on, say, age. Over many steps the blur would compound, until
    the policy seemed to treat other people than it does.
    """
    rows, none = np.arange(len(logs)), np.zeros((len(logs), 0))
    if logs.horizon < _LONG:
        return none
    if isinstance(policy, TreePolicy):
        choice = indicators(policy.choices_in(logs)(0), len(logs.actions))
    elif isinstance(policy, GraphPolicy):
        choice = 1.0 * policy.controller(0, logs, rows)(0).chance[:, 0].T
    elif isinstance(policy, FromColumn):
        choice = 1.0 * column_controller(policy.name, logs, rows)(0).chance[:, 0].T
    elif callable(policy):
        choice = 1.0 * rule_controller(policy, logs, rows, 1)(0).chance[:, 0].T
    else:
        return none
    changes = (np.diff(choice, axis=0)[logs.has_next[:-1]] ** 2).mean(axis=0).sum()
    return choice if changes + 1e-12 < _LASTING * 2 * choice.var(axis=0).sum() else none
