"""The model of logs in shards: each shard gives its own estimate, and those are pooled.

A shard holds about a million rows, so the bias from fitting each alone is far below the pooled
error. Only a blueprint and the policies go to a shard, and only sums come back.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.blueprint import Blueprint, Settings
from foglamp.bridge.equations import FALSE_ALARMS, drift, p_value
from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError
from foglamp.logs.episodes import Logs
from foglamp.logs.shards import Shard, ShardedLogs
from foglamp.models import Saved, checked, model_of
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.rules import Logged
from foglamp.psr.forecast import Forecast
from foglamp.results.course import Course, Moment
from foglamp.results.diagnostics import Diagnostic
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, in_groups
from foglamp.results.model import Model
from foglamp.results.questions import Question
from foglamp.unconfounded.model import PredictiveModel

_GROUPS = 400
_TYPICAL = 4
"""Biases do not average out, and are alike in every shard, so this many speak for all."""
_UNSEEN = 0.25
"""Of one shard's standard error: the bias that a model chosen on one shard's rows may keep."""
_FLAWED = 1 / 8
"""The share of the shards that must find a flaw. Among many, one would by chance."""
_NONE = np.zeros((1, 1))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ShardedModel(Model):
    """What `fit` returns for logs in shards. The first also serves for checks and forecasts."""

    logs: Logs
    shards: ShardedLogs
    first: BridgeModel | PredictiveModel

    @classmethod
    def of(cls, shards: ShardedLogs, source: Settings | Saved) -> "ShardedModel":
        first = model_of(shards.sample, source)
        if isinstance(first, BridgeModel) and isinstance(source, Settings):
            blueprint = first.blueprint
            while blueprint.may_narrow(first.logs) and _changes_with_time(shards, blueprint):
                blueprint = blueprint.narrowed(first.logs)
            if blueprint is not first.blueprint:
                first = model_of(shards.sample, blueprint)
        return cls(logs=first.logs, shards=shards, first=first)

    @property
    def data(self) -> ShardedLogs:
        return self.shards

    @property
    def settings(self) -> dict[str, Any]:
        return self.first.settings | {"shards": len(self.shards.shards)}

    @property
    def saved(self) -> Saved:
        return self.first.saved

    def forecast(self, history: Any, actions: Any, *, level: float = 0.95) -> Forecast:
        if not isinstance(self.first, PredictiveModel):
            raise FoglampError("Forecasts come from logs without proxies.")
        return self.first.forecast(history, actions, level=level)

    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy
    ) -> tuple[list[Measurement], str | None]:
        source = self.first.blueprint if isinstance(self.first, BridgeModel) else self.first.options
        typical = [shard.path for shard in self.shards.shards[:_TYPICAL]]
        by_shard, flaws = zip(
            *self.shards.map(partial(_measure, source, asked, policies, typical)), strict=True
        )
        found = [flaw for flaw in flaws if flaw]
        pooled = [
            _pooled(parts, self.shards.shares, 0 if isinstance(policy, Logged) else _UNSEEN)
            for policy, parts in zip(policies, zip(*by_shard, strict=True), strict=True)
        ]
        return pooled, found[0] if len(found) >= _FLAWED * len(flaws) else None

    def moments(self, ledger: Ledger, policy: AnyPolicy) -> Iterator[Moment]:
        return self.first.moments(ledger, policy)

    def course(self, ledger: Ledger, policy: AnyPolicy) -> Course:
        course = super().course(ledger, policy)
        return replace(course, effective_rows=course.effective_rows / self.shards.shares[0])

    def own_checks(self) -> dict[str, Diagnostic]:
        return self.first.own_checks()

    def uncorrected(self, ledger: Ledger, policy: AnyPolicy) -> Measurement:
        measured = _grouped(self.first.uncorrected(ledger, policy))
        return replace(measured, influence=np.pad(measured.influence, ((0, 0), (0, _GROUPS))))

    def __repr__(self) -> str:
        return f"Model of {self.shards!r}"


def _changes_with_time(shards: ShardedLogs, blueprint: Blueprint) -> bool:
    """All the shards together see a drift that is too faint for any one."""
    found = shards.map(partial(_drift, blueprint))
    alike = (
        [own[key] for own in found if key in own and own[key].shape == first.shape]
        for key, first in found[0].items()
    )
    return p_value([np.sum(each, axis=0) / np.sqrt(len(each)) for each in alike]) < FALSE_ALARMS


def _drift(blueprint: Blueprint, shard: Shard) -> dict[Any, Floats]:
    return drift(blueprint.unchecked(checked(shard.load())))


@np.errstate(over="ignore", invalid="ignore")
def _measure(
    source: Settings | Blueprint,
    asked: Ledger | Question,
    policies: tuple[AnyPolicy, ...],
    typical: list[Any],
    shard: Shard,
) -> tuple[list[Measurement], str | None]:
    measured, flaw = model_of(shard.load(), source).measure(asked, *policies)
    if shard.path not in typical:
        measured = [
            replace(each, uncovered=_NONE, unreached=_NONE, misfit=_NONE) for each in measured
        ]
    return [*map(_grouped, measured)], flaw


def _grouped(measured: Measurement) -> Measurement:
    sums = in_groups(measured.influence, np.arange(measured.influence.shape[1]) % _GROUPS)
    return replace(measured, influence=np.pad(sums, ((0, 0), (0, _GROUPS - sums.shape[1]))))


def _pooled(parts: tuple[Measurement, ...], shares: Floats, unseen: float) -> Measurement:
    def mean(name: str) -> Any:
        return sum(share * getattr(part, name) for share, part in zip(shares, parts, strict=True))

    def typical(name: str) -> Floats:
        errors = [getattr(part, name) for part in parts[:_TYPICAL]]
        whole = [np.broadcast_to(each, (len(parts[0].value), each.shape[1])) for each in errors]
        return np.hstack(whole) / np.sqrt(len(whole))

    means = ("value", "simulation", "above", "below", "survival", "unlogged")
    return Measurement(
        influence=np.hstack([mean("influence"), unseen * parts[0].influence]),
        uncovered=typical("uncovered"),
        unreached=typical("unreached"),
        misfit=typical("misfit"),
        **{name: mean(name) for name in means},
    )
