"""Refinement by gradient through the filter, which lets the state become curved and recursive."""

import jax
import numpy as np
from scipy.optimize import minimize

from foglamp.arrays import Bools, Floats
from foglamp.psr.coding import Record
from foglamp.psr.fitting import Draft
from foglamp.psr.lanes import RUN_IN, Lanes, lay_out
from foglamp.psr.misfit import Start, assemble, misfit_and_gradient
from foglamp.psr.operators import Filter

_LENGTH = 52
_REACHES = (8, 32, 256)
"""Free runs get longer by stages. From the start, long ones would be too chaotic to descend."""
_FREE_ITERATIONS = 40
_SLOW = 10.0
"""In steps. Errors that fade faster than this leave nothing for free runs to correct."""


def refine(
    draft: Draft, record: Record, held: Bools, iterations: int, *, free_run: bool
) -> tuple[Filter, Floats | None]:
    """The filter whose one-step predictions fit best, which feedback in the logs cannot bias.

    With `free_run`, if fitting long forecasts at least halves their squared error, that filter
    instead, and the weights that predict its observations.
    """
    start = Start.of(draft, len(record))
    blocks = lay_out(record, held, draft.links, _LENGTH, _LENGTH - RUN_IN)
    offset: Floats = np.zeros(sum(np.prod(shape) for shape in start.shapes))
    offset = _descend(start, blocks, offset, iterations, patience=6 + iterations // 5)
    freed = _free(start, blocks, offset, record, draft) if free_run else None
    filter, readouts, _ = jax.tree.map(
        lambda part: np.asarray(part, float), assemble(start, offset if freed is None else freed)
    )
    if freed is None:
        return filter, None
    return filter, draft.dictionary.entries[:, filter.observed] + readouts[:, : len(filter.copies)]


def _free(
    start: Start, sighted: list[Lanes], offset: Floats, record: Record, draft: Draft
) -> Floats | None:
    length = min(_REACHES[-1], record.step.max() + 1)
    stride = max(length // 6, len(record) // 96)
    lanes = lay_out(record, np.zeros(len(record), bool), draft.links, length, stride)

    def errors(offset: Floats, reach: int) -> tuple[float, float]:
        """The misfit of free runs, and how many steps their errors take to fade."""
        blocks = [block.blinded(reach) for block in lanes]
        found = [misfit_and_gradient(offset, start, block, np.float32(0))[0] for block in blocks]
        runs = np.hstack(
            [run * (b.move_weight > 0) for (_, (_, run)), b in zip(found, blocks, strict=True)]
        )
        lasting = 4 * (runs**2).sum() / ((np.diff(runs, axis=0) ** 2).sum() + 1e-30)
        return sum(float(misfit) for misfit, _ in found), min(float(lasting), length)

    before, lasting = errors(offset, _REACHES[-1])
    if not lasting > _SLOW:
        return None
    # Errors that last are worth fewer independent rows, so the priors must count for more.
    sighted = [block.weighted(min(8 / lasting, 1)) for block in sighted]
    for reach in _REACHES:
        weight = len(record) / lasting / 4 / errors(offset, reach)[0]
        blocks = [block.blinded(reach).weighted(weight) for block in lanes]
        offset = _descend(start, blocks + sighted, offset, _FREE_ITERATIONS, patience=None)
    return offset if errors(offset, _REACHES[-1])[0] < before / 2 else None


def _descend(
    start: Start, blocks: list[Lanes], first: Floats, iterations: int, patience: int | None
) -> Floats:
    """The best offset along L-BFGS's way: on held-out rows with `patience`, else on all."""
    blocks, share = jax.device_put(blocks), np.float32(1 / len(blocks))
    scores: list[float] = []
    best = first

    def objective(offset: Floats) -> tuple[float, Floats]:
        nonlocal best
        parts = [misfit_and_gradient(offset, start, block, share) for block in blocks]
        misfit, held_out = np.sum(
            [(own, held) for (own, (held, _)), _ in parts], axis=0, dtype=float
        )
        scores.append(np.nan_to_num(held_out if patience else misfit + held_out, nan=np.inf))
        if np.argmin(scores) == len(scores) - 1:
            best = offset.copy()
        gradient = np.sum([gradient for _, gradient in parts], axis=0, dtype=float)
        return misfit, np.where(np.isfinite(gradient), gradient, 0)

    def stop_early(_: Floats) -> None:
        if patience and len(scores) - np.argmin(scores) > patience:
            raise StopIteration

    options = {"maxfun": iterations, "maxiter": iterations, "maxcor": 20}
    minimize(objective, first, jac=True, method="L-BFGS-B", callback=stop_early, options=options)
    return best
