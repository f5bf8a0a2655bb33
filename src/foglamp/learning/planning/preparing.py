"""From fitted bridges to a planner, and from its plans to a policy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Values
from foglamp.bridge.basis import find_basis
from foglamp.bridge.fit import Fit
from foglamp.bridge.operators import fit_regions
from foglamp.kernels.features import Kernel, fit_features, indicators
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import regress, ridge
from foglamp.learning.planning.planner import Planner
from foglamp.learning.planning.plans import Anchors, Plan
from foglamp.learning.planning.trees import TreePlanner, as_policy
from foglamp.logs.episodes import Column
from foglamp.policies.allowed import Allowed
from foglamp.policies.graph import GraphPolicy
from foglamp.policies.learned import Policy
from foglamp.policies.scores import Observer
from foglamp.results.ledger import Ledger

_NODES = 6
_ANCHORS = 3000
_SAMPLE_ROWS = 20_000
_FEWEST_ROWS = 5
"""An action is never chosen on the strength of fewer."""

Assemble = Callable[[list[Plan], Floats], Policy]
"""Makes the policy that follows each of some plans with a given chance."""


def prepare(
    fit: Fit,
    ledger: Ledger,
    uses: tuple[str, ...],
    kernel: Kernel,
    rng: np.random.Generator,
    *,
    leaves: int | None = None,
    allowed: Allowed | None = None,
) -> tuple[Planner, Assemble]:
    """With `leaves`, the plans are trees of at most that many."""
    logs, basis = fit.logs, find_basis(fit)
    sample = rng.permutation(len(logs))[:_SAMPLE_ROWS]
    rows = fit.design.order[sample]
    observed = fit.design.observed[sample]
    columns = {name: logs.columns[name][rows] for name in uses}
    weight = logs.weight[rows]
    state = observed @ basis.state

    groups = [
        tuple(n for n in role if n in uses) for role in (logs.roles.covariates, logs.roles.proxies)
    ]
    if all(groups) and fit.design.layout.products:
        groups.append(uses)
    landmarks = min(int(np.sqrt(len(logs))), 48)
    features = tuple(
        fit.design.covariates
        if names == logs.roles.covariates
        else fit_features(logs.columns, names, kernel=kernel, landmarks=landmarks, rng=rng)
        for names in groups
        if names
    )
    raw = Observer(groups=features, projection=np.zeros(0)).features(columns, len(rows))
    observer = Observer(groups=features, projection=_regress(raw, state, weight))
    seen = raw @ observer.projection

    # Repeated observations make one anchor, so that a discrete problem is averaged exactly.
    mixed = observed @ rng.normal(size=observed.shape[1])
    _, first, same = np.unique(mixed.round(9), return_index=True, return_inverse=True)
    mass: Values = np.bincount(same, weight)
    if len(first) > _ANCHORS:
        first, mass = np.arange(_ANCHORS), weight[:_ANCHORS]
    anchors = Anchors(
        seen=seen[first],
        # A sample is far coarser than single precision, which is twice as fast.
        state=state[first].astype(np.float32),
        on_state=_projector(state[first], mass).astype(np.float32),
        on_probes=_projector(observed[first] @ basis.probes, mass),
        signs=basis.signs,
        sharp=basis.sharp,
    )
    counts = np.array([[bridge.rows for bridge in period.rewards] for period in fit.periods])
    # The planner counts the steps that raise a flag, where the ledger asks whether any does.
    parts = fit_regions(fit, basis, ledger), anchors, replace(ledger, flags={})
    start = fit.start @ fit.design.observed @ basis.state
    logged = counts >= np.minimum(_FEWEST_ROWS, counts.max(axis=1, keepdims=True))
    at_anchors = {name: each[first] for name, each in columns.items()}
    options: dict[str, Any] = {
        "start": start,
        "logged": logged,
        "rng": rng,
        "left": _left(allowed, at_anchors, len(first)),
    }
    if leaves:
        none = np.zeros((0, 0))
        return (
            TreePlanner(*parts, columns=at_anchors, logs=logs, leaves=leaves, **options),
            lambda plans, _: as_policy(plans[0][0].rule, logs, ledger.horizon, none, allowed),
        )
    planner = Planner(*parts, nodes=_NODES if basis.signs > 1 else 1, **options)
    propensity = _regress(seen, indicators(logs.action[rows], len(logs.actions)), weight)
    return planner, lambda plans, mixture: GraphPolicy(
        actions=logs.actions,
        observer=observer,
        edges=tuple(planner.edges),
        plans=tuple(tuple(choice.rule for choice in plan) for plan in plans),
        mixture=mixture,
        propensity=propensity,
        roles=logs.roles,
        budgets={},
        allowed=allowed,
    )


def _left(allowed: Allowed | None, columns: dict[str, Column], anchors: int) -> Bools | None:
    if not allowed:
        return None
    lasts = [None, *(np.eye(allowed.coding.action_width) if allowed.remembers else ())]
    return np.array([allowed.room(columns, anchors, last)[0].T for last in lasts])


def _regress(features: Floats, targets: Floats, weight: Floats) -> Floats:
    penalty = np.append(1e-9, np.full(features.shape[1] - 1, 0.01))
    return regress(features, targets, penalty, weight)


def _projector(basis: Floats, mass: Floats) -> Floats:
    """Anchors × basis. The ridge tames directions that the anchors hardly span."""
    penalty = np.append(1e-12, np.full(basis.shape[1] - 1, 1e-3)) * mass.sum()
    return ridge(Moments.of(basis, mass).gram, basis.T * mass, penalty).T
