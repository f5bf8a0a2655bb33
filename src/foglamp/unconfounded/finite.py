"""The value of a policy whose actions are labels, by the bridge recursion on a predictive state.

With nothing hidden, the state is its own proxy, and each bridge is a regression on it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foglamp.archive import fingerprint
from foglamp.arrays import Floats
from foglamp.bridge.blueprint import Settings
from foglamp.bridge.equations import violation
from foglamp.bridge.model import BridgeModel
from foglamp.kernels.moments import chunks
from foglamp.logs.episodes import Logs
from foglamp.policies.forms import form_of
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.rules import FromHistory, Logged
from foglamp.policies.tabulating import Tabulated, tabulate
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
    _latest: dict[str, BridgeModel] = field(default_factory=dict)
    """The last fit that some policies needed of their own, by what they carry."""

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
        choice that lasts."""
        forms = [tabulate(p, self.logs) if isinstance(p, StatePolicy) else p for p in policies]
        carried = np.hstack([_carried(each, self.logs) for each in forms])
        if not (carried.size or any(isinstance(each, Tabulated) for each in forms)):
            return self.markov or self.remembering, forms
        if (key := fingerprint(carried)) not in self._latest:
            self._latest.clear()
            self._latest[key] = self._on(np.hstack([self._past, carried]))
        return self._latest[key], forms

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


def _carried(policy: AnyPolicy | Tabulated, logs: Logs) -> Floats:
    """Rows × a filter's memory, or else the policy's first choice if that mostly lasts.

    Smooth features blur a threshold on, say, age. Over many steps the blur would compound, until
    the policy seemed to treat other people than it does.
    """
    if isinstance(policy, Tabulated):
        return policy.memory
    rows, none = np.arange(len(logs)), np.zeros((len(logs), 0))
    if logs.horizon < _LONG or isinstance(policy, Logged):
        return none
    form = form_of(policy, logs, rows, 1, lambda step: chunks(len(logs)))
    if isinstance(form, FromHistory):
        return none
    first_plan, _ = form[0]
    moves = first_plan(0)
    choice = 1.0 * np.array([moves.chance(a, slice(None))[0] for a in range(len(logs.actions))]).T
    changes = (np.diff(choice, axis=0)[logs.has_next[:-1]] ** 2).mean(axis=0).sum()
    return choice if changes + 1e-12 < _LASTING * 2 * choice.var(axis=0).sum() else none
