"""Putting rows in an order that does not depend on the source's, and checking each episode."""

from collections.abc import Iterable

import numpy as np

from foglamp.arrays import Bools, Ints, Values
from foglamp.errors import listing
from foglamp.logs.episodes import Column
from foglamp.logs.labels import NUMBER, cell_key, tidy
from foglamp.logs.limits import LONGEST_EPISODE
from foglamp.readers.cells import Field, Text, as_text


def sort_rows(keys: Iterable[Values], rows: int) -> Ints:
    """Order by each key in turn, as np.lexsort would, but sort only the rows still tied."""
    order = np.arange(rows)
    starts = order == 0
    for key in keys:
        tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
        if not len(tied):
            break
        values = key[order[tied]]
        if values.dtype.kind == "f":
            values[np.isnan(values)] = np.inf
        within = np.lexsort((values, np.cumsum(starts[tied])))
        order[tied], values = order[tied][within], values[within]
        starts[tied[1:]] |= values[1:] != values[:-1]
    return order


def episode_ranks(field: Field, time: Values | None) -> Values:
    """Numbers that sort as the identifiers do: numbers by value, then text."""
    advice = "Fill it in, so that the row's episode is known."
    if not isinstance(field.cells, Text) and field.cells.dtype.kind in "iuf":
        field.require(~np.isfinite(field.cells), "episode", advice)
        return field.cells
    text = as_text(field.cells)
    names = [tidy(spelling) for spelling in text.spellings]
    keys = {name: cell_key(name) for name in names}
    field.require(text.spread([not keys[name] for name in names]), "episode", advice)

    def sort_key(name: str) -> tuple[float, int, str, str]:
        key = keys[name]
        # Long identifiers can be equal as floats, and are then told apart by their digits.
        return (
            (float(key), len(key), key, name) if NUMBER.fullmatch(key) else (np.inf, 0, key, name)
        )

    ordered = sorted(keys, key=sort_key)
    rank = {name: at for at, name in enumerate(ordered)}
    ranks = text.spread([rank[name] for name in names])
    if time is not None and len(set(keys.values())) < len(keys):
        _check_lookalikes(field, ranks, Text.of([keys[name] for name in ordered]).codes, time)
    return ranks


def _check_lookalikes(field: Field, ranks: Ints, family_by_rank: Ints, time: Values) -> None:
    """Identifiers such as 007 and 7, or P1 and p1, are two episodes only if they share a time."""
    family = family_by_rank[ranks]
    order = np.lexsort((time, family))
    clash = (np.diff(family[order]) == 0) & (time[order][1:] == time[order][:-1])
    doubtful = np.bincount(family_by_rank) > 1
    doubtful[family[order][1:][clash]] = False
    if doubtful.any():
        rows = np.flatnonzero(family == doubtful.argmax())
        first = int(rows[0])
        other = int(rows[ranks[rows] != ranks[rows[0]]][0])
        raise field.error(
            f"{field.show(other)} and {field.show(first)} may be one episode or two. "
            "Spell them alike, or make them clearly different.",
            other,
        )


class Steps:
    """Sorted rows, and the checks that concern a row and the one before it in its episode."""

    def __init__(self, order: Ints, follows: Bools) -> None:
        self.order = order
        """The source's row at each sorted position."""
        self._before = order[:-1][follows]
        self._after = order[1:][follows]
        position = np.arange(len(order))
        self.step = position - np.maximum.accumulate(position * np.append(True, ~follows))

    def refuse(self, field: Field, bad: Bools, problem: str) -> None:
        """Stop at the first bad pair. `problem` may quote the {cell} and the one {before} it."""
        if bad.any():
            at = np.flatnonzero(bad)[self._after[bad].argmin()]
            before, after = int(self._before[at]), int(self._after[at])
            earlier = f"{field.show(before)} ({field.table.place(before)})"
            raise field.error(problem.format(cell=field.show(after), before=earlier), after)

    def check_single_rows(self, episode: Field) -> None:
        self.refuse(
            episode,
            np.ones(len(self._after), bool),
            "{cell} repeats {before}, and nothing says which row came first. "
            "Name the column that orders an episode's rows with time=.",
        )

    def check_length(self, episode: Field) -> None:
        if (longest := int(self.step.max()) + 1) > LONGEST_EPISODE:
            raise episode.error(
                f"episode {episode.show(int(self.order[self.step.argmax()]))} has {longest:,} "
                f"steps, and the limit is {LONGEST_EPISODE:,}. For one continuing record, name "
                "time= without episode=."
            )

    def check_times(self, field: Field, time: Values, *, episodic: bool, allow_gaps: bool) -> None:
        intervals = (time[self._after] - time[self._before]).astype(np.float64)
        advice = (
            "An episode has one row at each time: remove the repeat, or name a finer time."
            if episodic
            else "If the rows are separate episodes, name their column with episode=."
        )
        self.refuse(field, intervals == 0, "{cell} repeats {before}. " + advice)
        if len(intervals) and not allow_gaps:
            self.refuse(
                field,
                _gaps(intervals, numbered=time.dtype.kind == "f"),
                "there is a gap between {before} and {cell}, so steps seem to be missing. "
                "Add them, or end the episode at the gap. If no decision was made in between, "
                "pass allow_gaps=True.",
            )

    def check_endings(self, field: Field, terminated: Bools) -> None:
        self.refuse(
            field,
            terminated[self._before],
            "the episode goes on after it was terminated by {before}. "
            "Mark only an episode's last row, or give the later rows an episode of their own.",
        )

    def check_not_identifier(self, field: Field, column: Column) -> None:
        labels, codes = column.labels or (), column.data
        one_each = len(labels) == len(self.order) - len(self._after) >= 30
        if one_each and (codes[self._before] == codes[self._after]).all():
            raise field.error(
                f"every episode has its own text ({listing(labels, most=3)}), like an identifier, "
                "so nothing learned from it applies to a new episode. Take it out of the roles."
            )

    def check_constant(self, field: Field, weight: Values) -> None:
        self.refuse(
            field,
            weight[self._before] != weight[self._after],
            "{cell} differs from {before}. A weight is the same in all of an episode's rows.",
        )


def _gaps(intervals: Values, *, numbered: bool) -> Bools:
    """The intervals that skip a beat of a regular clock. Irregular visits have no beat to skip."""
    usual = np.quantile(intervals, 0.5, method="lower")
    counts_steps = numbered and usual == 1 and (intervals % 1 == 0).all()
    # The tolerance covers months of unequal length, clock changes and a sensor's jitter.
    if not counts_steps and np.mean(abs(intervals - usual) <= 0.15 * usual) < 2 / 3:
        return np.zeros(len(intervals), bool)
    return intervals > 1.5 * usual
