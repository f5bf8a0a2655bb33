"""Stage 2 (Hong, Qi and Xu, Eq. 9–14): one action's bridge, as weights on its rows.

Integrating Eq. 9 over y leaves, for a state q = E φ(W), a signed weight on each row:

    wₙ(q) = μₙᵀ (Σₘ μₘ μₘᵀ + λ)⁻¹ q

so that Σₙ wₙ(q) yₙ estimates E y, for any y that follows the action, had the action been taken
in that state. Both μₙ and φₙ are linear in row n of the design, so one small matrix holds it all.
"""

import math
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.design import Design, Layout
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import ridge

_LUCK = 1.0
"""A first stage's t statistic is discounted by this much before it lessens any doubt."""
_WEAK_INSTRUMENT = 4.0
"""An estimate's standard error is itself estimated, and too small just when the estimate leans
toward least squares. That second-order error acts like this many more rows of trust."""
_ALL = slice(None)


@dataclass(frozen=True, kw_only=True)
class Bridge:
    block: slice
    design: Floats
    """The design's rows in `block`: those of one action, at some steps."""
    weight: Floats | None
    """Each row's weight in the fit, or None if all are 1."""
    solution: Floats
    """φ's width × the design's: the weights of q are `design @ solution.T @ q`."""
    uncovered: Floats
    """`q @ uncovered` is the error from what these rows do not cover, in residual deviations."""
    leaning: Floats
    """`q @ leaning` is the part of q's shift in the hidden state that least squares, and not the
    instruments, answers for."""
    unreached: Floats
    """The part that the instruments cannot even check, times how far least squares might
    understate the effect of each direction: the fainter it is, the further."""
    spread: Floats
    """qᵀ spread q = Σ wₙ(q)²: the metric of the confidence region (Eq. 15–16)."""
    shift: Floats
    """`q @ shift` is how far q's hidden state lies from these rows', in its own deviations."""
    explained: Floats
    """What the instruments explain of the state's directions, in their squared deviations."""
    rows: float
    inflation: float
    """Residuals on the rows that were fitted are too small by about this factor."""

    @property
    def observed(self) -> Floats:
        """φ(W) of each row."""
        return self.design[:, : len(self.solution)]

    def weights(self, states: Floats) -> Floats:
        """States × rows."""
        return self.weighted(states @ self.solution @ self.design.T)

    def solve(self, targets: Floats, rows: slice = _ALL) -> Floats:
        """The α with E[target − αᵀφ(W) | X] = 0, for each target along the last axis.

        Solutions for chunks of `rows` add up to the solution for all.
        """
        leading, design = targets.shape[:-1], self.design[rows]
        flat = self.weighted(targets, rows).reshape(math.prod(leading), len(design))
        return (self.solution @ (design.T @ flat.T)).T.reshape(*leading, len(self.solution))

    def residuals(self, targets: Floats) -> Floats:
        return targets - self.solve(targets) @ self.observed.T

    def weighted(self, values: Floats, rows: slice = _ALL) -> Floats:
        return values if self.weight is None else values * self.weight[rows]


def fit_bridge(design: Design, block: slice, weight: Floats, moments: Moments) -> Bridge:
    """`moments` are those of the design's rows in `block`, under `weight`."""
    layout, weight = design.layout, weight[block]
    gram, count = moments.gram, layout.exogenous
    own, hidden = slice(count), layout.observed - count
    regularized = layout.regularized

    # Frisch–Waugh: regress the columns that are their own instruments out of the others.
    own_inverse = ridge(gram[own, own], np.eye(count), layout.penalty)
    fitted = own_inverse @ gram[own, count:]
    residual = np.vstack([-fitted, np.eye(fitted.shape[1])])
    partial = gram[count:, count:] - gram[count:, own] @ fitted
    state, instruments = residual[:, :hidden], residual[:, hidden:]

    first_stage = ridge(partial[hidden:, hidden:], partial[hidden:, :hidden], 1e-6 * regularized)
    explained = partial[:hidden, hidden:] @ first_stage
    # Fuller's correction: a little of each column itself keeps a weak instrument's estimate finite.
    trust = layout.trust / max(moments.weight, 1)
    on_state = ridge(
        explained + trust * partial[:hidden, :hidden],
        (instruments @ first_stage + trust * state).T,
        1e-3 * regularized,
    )
    # What q asks of the state beyond what the other columns already imply.
    shift = state[: layout.observed]
    solution = shift @ on_state
    solution[own, own] += own_inverse

    leaning = _leaning(explained, layout)
    freedom = np.vdot(solution, gram[: layout.observed])
    return Bridge(
        block=block,
        design=design.matrix[block],
        weight=None if (weight == 1).all() else weight,
        solution=solution,
        uncovered=solution[:, own] * np.sqrt(layout.penalty),
        leaning=shift @ leaning,
        unreached=shift @ leaning @ leaning * _understatement(layout.correlation),
        spread=solution @ gram @ solution.T,
        shift=(shift / np.sqrt(layout.correlation))[:, : layout.rank],
        explained=explained[: layout.rank, : layout.rank],
        rows=moments.weight,
        inflation=moments.weight / max(moments.weight - freedom, 0.5),
    )


def _leaning(explained: Floats, layout: Layout) -> Floats:
    """How much of each state coefficient is least squares' and not the instruments'."""
    if not (layout.regularized and layout.rank):
        return np.zeros_like(explained)
    strength, turn = np.linalg.eigh(explained)
    trust = layout.trust + _WEAK_INSTRUMENT
    credited = np.maximum(np.sqrt(np.abs(strength)) - _LUCK, 0) ** 2
    return turn * (trust / (trust + credited)) @ turn.T


def _understatement(correlation: Floats) -> Floats:
    """Least squares on a proxy that correlates s with the state finds s² of the state's effect.

    A direction's correlation with X is s times the instruments' own, which is taken to be about s
    as well. If even the clearest is faint, the proxies are the likelier cause.
    """
    return np.maximum(1 / correlation - 1, 0.3 / correlation.max(initial=1e-9) ** 2 - 1)
