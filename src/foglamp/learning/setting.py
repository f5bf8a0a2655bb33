"""From fitted bridges to a planner, and to the features that its policy will read."""

import numpy as np

from foglamp.arrays import Floats, Values
from foglamp.bridge.basis import find_basis
from foglamp.bridge.operators import fit_regions
from foglamp.bridge.periods import Fit
from foglamp.kernels.features import Kernel, fit_features, indicators
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import ridge
from foglamp.learning.planner import Anchors, Planner
from foglamp.policies.scores import Observer
from foglamp.results.ledger import Ledger

_NODES = 6
_ANCHORS = 3000
_SAMPLE_ROWS = 20_000
_FEWEST_ROWS = 5
"""An action is never chosen on the strength of fewer."""


def prepare(
    fit: Fit, ledger: Ledger, uses: tuple[str, ...], kernel: Kernel, rng: np.random.Generator
) -> tuple[Planner, Observer, Floats]:
    """The planner, the policy's features, and the logger's chance of each action given those."""
    logs, basis = fit.logs, find_basis(fit)
    sample = rng.permutation(len(logs))[:_SAMPLE_ROWS]
    rows, observed = fit.design.order[sample], fit.design.observed[sample]
    columns, weight = {name: logs.columns[name][rows] for name in uses}, logs.weight[rows]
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
        state=state[first],
        on_state=_projector(state[first], mass),
        on_probes=_projector(observed[first] @ basis.probes, mass),
        signs=basis.signs,
        sharp=basis.sharp,
    )
    counts = np.array([[bridge.rows for bridge in period.rewards] for period in fit.periods])
    planner = Planner(
        fit_regions(fit, basis, ledger),
        anchors,
        ledger,
        start=fit.start @ fit.design.observed @ basis.state,
        logged=counts >= np.minimum(_FEWEST_ROWS, counts.max(axis=1, keepdims=True)),
        nodes=_NODES if basis.signs > 1 else 1,
        rng=rng,
    )
    taken = indicators(logs.action[rows], len(logs.actions))
    return planner, observer, _regress(seen, taken, weight)


def _regress(features: Floats, targets: Floats, weight: Floats) -> Floats:
    penalty = np.append(1e-9, np.full(features.shape[1] - 1, 0.01))
    return ridge(Moments.of(features, weight).gram, features.T * weight @ targets, penalty)


def _projector(basis: Floats, mass: Floats) -> Floats:
    """Anchors × basis. The ridge tames directions that the anchors hardly span."""
    penalty = np.append(1e-12, np.full(basis.shape[1] - 1, 1e-3)) * mass.sum()
    return ridge(Moments.of(basis, mass).gram, basis.T * mass, penalty).T
