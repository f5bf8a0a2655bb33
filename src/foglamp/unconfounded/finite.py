"""The value of a policy whose actions are labels, by the bridge recursion on a predictive state.

With nothing hidden, the state is its own proxy, and each bridge is a regression on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.model import BridgeModel
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.tabulating import tabulate
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.unconfounded.state import habits, with_covariates


@dataclass(frozen=True, kw_only=True, eq=False)
class Regressions:
    logs: Logs
    memory: Floats
    """Rows × what the past evidently adds to the present."""
    fit: Callable[[Logs], BridgeModel]

    @cached_property
    def markov(self) -> BridgeModel | None:
        """The fit on the present alone, if the past seems to add nothing."""
        if self.memory.size:
            return None
        model = self._on(self.memory)
        return None if model.flaw else model

    def measure(self, ledger: Ledger, *policies: AnyPolicy) -> tuple[list[Measurement], str | None]:
        if any(isinstance(policy, StatePolicy) for policy in policies):
            tables = {
                each: tabulate(each, self.logs)
                for each in policies
                if isinstance(each, StatePolicy)
            }
            model = self._on(np.hstack([self._past, *(table.memory for table in tables.values())]))
            return model.measure(
                ledger, *(tables[p] if isinstance(p, StatePolicy) else p for p in policies)
            )
        if not self.markov:
            return self._remembering.measure(ledger, *policies)
        measured, flaw = self.markov.measure(ledger, *policies)
        if self._past.size:
            wary = self._remembering.measure(ledger, *policies)[0]
            measured = [m.allowing(w.value - m.value) for m, w in zip(measured, wary, strict=True)]
        return measured, flaw

    @cached_property
    def _past(self) -> Floats:
        return np.hstack([self.memory, habits(self.logs)])

    @cached_property
    def _remembering(self) -> BridgeModel:
        return self._on(self._past)

    def _on(self, memory: Floats) -> BridgeModel:
        return self.fit(with_covariates(self.logs, memory))
