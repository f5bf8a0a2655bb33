"""Indicators of boxes, found from the data: the thresholds and cells that a smooth kernel blurs.

People act on rules such as "not if over 80 and diabetic", and risks can turn as sharply. Where
both the action and the outcome have a shape that the features miss, an estimate is biased, and
its standard error does not show it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.kernels.ridge import residuals_of

Side = tuple[int, float, int]
"""(column, threshold, sign): a row is inside if sign × (its value − threshold) ≥ 0."""
Box = tuple[Side, ...]

_MOST_SIDES = 4
_FEW_VALUES = 24
_FEWEST_ROWS = 10
_ROUNDS = 6
_SHORTLIST = 40
_MOST_HALVES = 160
_PAIR_ROWS = 20_000
_COARSE = 256


@dataclass(frozen=True, kw_only=True)
class Boxes:
    """Each array is boxes × sides. A side whose sign is 0 holds everywhere."""

    column: Ints
    threshold: Floats
    sign: Ints

    @classmethod
    def of(cls, boxes: list[Box]) -> "Boxes":
        padded = [[*box, *[(0, 0, 0)] * (_MOST_SIDES - len(box))] for box in boxes]
        sides = np.reshape(padded, (len(boxes), _MOST_SIDES, 3))
        column, threshold, sign = sides.transpose(2, 0, 1)
        return cls(column=column.astype(int), threshold=threshold, sign=sign.astype(int))

    def __len__(self) -> int:
        return len(self.column)

    def __call__(self, points: Floats) -> Floats:
        inside = np.ones((len(self), len(points)), bool)
        for column, threshold, sign in zip(
            self.column.T, self.threshold.T, self.sign.T, strict=True
        ):
            if sign.any():
                inside &= sign[:, None] * (points.T[column] - threshold[:, None]) >= 0
        return inside.T.astype(float)


def find_boxes(
    points: Floats, smooth: Floats, residuals: Callable[[Floats], Floats], most: int
) -> Boxes:
    """Up to `most` boxes in `points` that explain what the `smooth` features leave.

    `residuals(features)` gives targets × rows after a fit on those features. A target's deviation
    is one over the t statistic that a box must reach on it. Counts and grades get every threshold
    first, as labels get every indicator.
    """
    orders = np.argsort(points.T, axis=1)
    cuts = [_cuts(column[order]) for column, order in zip(points.T, orders, strict=True)]
    graded = [j for j in np.argsort([len(each) for each in cuts]) if 1 < len(cuts[j]) < _FEW_VALUES]
    found: list[Box] = [((j, cut, 1),) for j in graded for cut in cuts[j][1:]]
    del found[most // 2 :]
    for _ in range(_ROUNDS):
        features = np.hstack([smooth, Boxes.of(found)(points)])
        left = residuals(features)
        shortlist = _shortlist(points, orders, cuts, found, left)
        new = list(_significant(shortlist, points, features, left))[: most - len(found)]
        if not new:
            break
        found += new
    return Boxes.of(found)


def _cuts(ordered: Floats) -> Floats:
    """The midpoint of each step up in a sorted column."""
    distinct = ordered[np.append(True, np.diff(ordered) > 0)]
    return (distinct[1:] + distinct[:-1]) / 2


def _shortlist(
    points: Floats, orders: Ints, cuts: list[Floats], found: list[Box], left: Floats
) -> list[Box]:
    """The most promising single thresholds and pairs of sides, each with its best thresholds."""
    by_row = np.ascontiguousarray(left.T)

    def best_side(column: int, sign: int, within: Bools) -> tuple[float, Side]:
        order = orders[column][::-sign]
        order = order[within[order]]
        values = points[:, column].take(order)
        ends = np.flatnonzero(values[1:] != values[:-1]) + 1
        gain, end = _best_prefix(by_row.take(order, axis=0), ends, len(points))
        return gain, (column, values[end - 1 : end + 1].mean() if gain else -sign * np.inf, sign)

    def refined(box: Box) -> Box:
        sides = list(box)
        for i, (column, _, sign) in enumerate(box):
            if len(cuts[column]) > 1:
                others = Boxes.of([(*sides[:i], *sides[i + 1 :])])(points)[:, 0] > 0
                gain, side = best_side(column, sign, others)
                sides[i] = side if gain else sides[i]
        return tuple(sides)

    everywhere = np.ones(len(points), bool)
    singles = [best_side(j, 1, everywhere) for j, each in enumerate(cuts) if len(each) > 1]
    best_singles: list[Box] = [
        (side,) for gain, side in sorted(singles)[-_SHORTLIST // 4 :] if gain
    ]
    pairs = [refined(box) for box in _pairs(points, cuts, found, left)]
    return best_singles + pairs


def _best_prefix(values: Floats, ends: Ints, rows: int) -> tuple[float, int]:
    """The highest gain of `values[:end]`, and that end: first among some, then near their best."""
    if not len(ends):
        return 0.0, 0
    stride = len(ends) // _COARSE + 1
    coarse = ends[::stride]
    sums = np.add.reduceat(values, np.append(0, coarse))[:-1].cumsum(axis=0)
    best = int(_gain(sums.T, coarse, rows).argmax())
    first = max(best - 1, 0)
    near = ends[first * stride : (best + 1) * stride + 1]
    further = np.vstack([sums[first], values[near[0] : near[-1]]]).cumsum(axis=0)
    sums = further[near - near[0]]
    gain = _gain(sums.T, near, rows)
    return gain.max(), near[gain.argmax()]


def _pairs(points: Floats, cuts: list[Floats], found: list[Box], left: Floats) -> Iterator[Box]:
    """The best intersections of two among some coarse halves and the boxes found so far."""
    each = int(np.clip(_MOST_HALVES / len(cuts), 1, 5))
    places = (np.arange(each) + 0.5) / each
    halves: list[Box] = [
        ((j, float(column[place]), 1),)
        for j, column in enumerate(cuts)
        if len(column)
        for place in np.unique((places * len(column)).astype(int))
    ]
    del halves[_MOST_HALVES:]
    boxes = [box for box in found if len(box) > 1][-_SHORTLIST:]
    some = slice(None, None, len(points) // _PAIR_ROWS + 1)
    inside = Boxes.of(halves + boxes)(points[some]).astype(np.float32)
    left = left[:, some]

    def quadrants(weight: Floats) -> Floats:
        """Σ weight over (first, second), (first, not second) and (neither)."""
        both = inside.T * weight.astype(np.float32) @ inside
        first = both.diagonal()[:, None]
        return np.array([both, first - both, weight.sum() - first - first.T + both])

    sums = np.array([quadrants(target) for target in left])
    gain = _gain(sums, quadrants(np.ones(len(inside))), len(inside))
    gain[:, :, len(halves) :] = gain[2, len(halves) :] = 0  # The outside of a box is not a box.
    gain[::2] = np.tril(gain[::2], -1)
    # A pair far short of significance is not worth the search for its thresholds.
    promising = np.argwhere(gain > 0.5)
    for kind, i, j in promising[np.argsort(-gain[gain > 0.5])[:_SHORTLIST]]:
        first, second = (halves + boxes)[i], halves[j]
        box = (*(_outside(first) if kind == 2 else first), *(_outside(second) if kind else second))
        if len(box) <= _MOST_SIDES:
            yield box


def _outside(half: Box) -> Box:
    return tuple((column, threshold, -sign) for column, threshold, sign in half)


def _gain(sums: Floats, counts: Floats | Ints, rows: int) -> Floats:
    """Above 1 if a set of rows with these sums is significant on some target."""
    enough = (counts >= _FEWEST_ROWS) & (rows - counts >= _FEWEST_ROWS)
    return (sums**2).max(axis=0) * enough / np.maximum(counts * (1 - counts / rows), 1)


def _significant(boxes: list[Box], points: Floats, features: Floats, left: Floats) -> Iterator[Box]:
    """Forward selection: each box must add to the features and to the boxes before it."""
    novel = residuals_of(features, Boxes.of(boxes)(points), 0.1)
    gram, sums = novel.T @ novel, left @ novel
    # A rare target's residuals are far from even, and would make any box around one look real.
    even = np.outer(left.var(axis=1), gram.diagonal()) + 1e-30
    noise = np.maximum(left**2 @ novel**2 / even, 1)
    for _ in boxes:
        gain = (sums**2 / noise).max(axis=0) / np.maximum(gram.diagonal(), _FEWEST_ROWS / 2)
        best = gain.argmax()
        if gain[best] < 1:
            return
        yield boxes[best]
        overlap = gram[best] / gram[best, best]
        sums = sums - np.outer(sums[:, best], overlap)
        gram = gram - np.outer(gram[best], overlap)
