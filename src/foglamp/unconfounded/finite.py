"""The value of a policy whose actions are labels, by the bridge recursion on a predictive state.

With nothing hidden, the state is its own proxy, and each bridge is a regression on it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.blueprint import Settings
from foglamp.bridge.equations import violation
from foglamp.bridge.model import BridgeModel
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.tabulating import Tabulated, tabulate
from foglamp.results.course import Moment
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.questions import Question
from foglamp.unconfounded.state import habits, with_covariates

_Tables = dict[StatePolicy, Tabulated]


@dataclass(frozen=True, kw_only=True, eq=False)
class Regressions:
    logs: Logs
    memory: Floats
    """Rows × what the past evidently adds to the present."""
    settings: Settings
    _last: list[tuple[BridgeModel, _Tables]] = field(default_factory=list)

    @cached_property
    def markov(self) -> BridgeModel | None:
        """The fit on the present alone, if the past seems to add nothing."""
        if self.memory.size:
            return None
        model = self._on(self.memory)
        return None if model.blueprint.flaw else model

    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy
    ) -> tuple[list[Measurement], str | None]:
        model, forms = self._for(*policies)
        measured, flaw = model.measure(asked, *forms)
        if model is self.markov and self._past.size:
            wary = self.remembering.measure(asked, *policies)[0]
            measured = [m.allowing(w.value - m.value) for m, w in zip(measured, wary, strict=True)]
        return measured, flaw

    def moments(self, ledger: Ledger, policy: AnyPolicy) -> Iterator[Moment]:
        model, (form,) = self._for(policy)
        return model.moments(ledger, form)

    @property
    def sufficiency(self) -> float:
        """The p-value of the test that the state holds all of the past that matters."""
        return violation((self.markov or self.remembering).fit)

    def _for(self, *policies: AnyPolicy) -> tuple[BridgeModel, list[AnyPolicy | Tabulated]]:
        """A policy's own memory must be part of the state. The last such fit is kept."""
        filters = [each for each in policies if isinstance(each, StatePolicy)]
        if not filters:
            return self.markov or self.remembering, list(policies)
        if not (self._last and set(filters) <= set(self._last[0][1])):
            tables = {each: tabulate(each, self.logs) for each in filters}
            memory = np.hstack([self._past, *(table.memory for table in tables.values())])
            self._last[:] = [(self._on(memory), tables)]
        model, tables = self._last[0]
        return model, [tables[p] if isinstance(p, StatePolicy) else p for p in policies]

    @cached_property
    def _past(self) -> Floats:
        return np.hstack([self.memory, habits(self.logs)])

    @cached_property
    def remembering(self) -> BridgeModel:
        return self._on(self._past)

    def _on(self, memory: Floats) -> BridgeModel:
        return BridgeModel.of(with_covariates(self.logs, memory), self.settings)
