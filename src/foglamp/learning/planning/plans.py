"""What the planner works on: a sample of observations, plans, and their forward passes."""

from dataclasses import dataclass
from typing import Any

from foglamp.arrays import Bools, Floats, Ints

Operators = list[Floats]
"""One for each region: its centre, or any other point."""


@dataclass(frozen=True, kw_only=True)
class Anchors:
    """A sample of observations, over which a policy's choices are averaged."""

    seen: Floats
    """x as the policy sees it, from the columns that it may use."""
    state: Floats
    """x itself."""
    on_state: Floats
    on_probes: Floats
    """`f @ on_state` and `f @ on_probes` project a function of the anchors on either basis."""
    signs: int
    sharp: Bools


@dataclass(frozen=True)
class Choice:
    """What a plan does at one step."""

    rule: Any
    """What the policy needs in order to do the same: scores, or a tree."""
    routes: Ints
    """Those that it ever takes, each as action × next nodes + next node."""
    taken: Ints
    """Nodes × anchors: an index into `routes`."""
    shares: Floats
    """Nodes × all routes × probes: the projection of each route's indicator."""


Plan = list[Choice]


@dataclass(frozen=True)
class Course:
    """A plan's forward pass."""

    totals: Floats
    states: list[Floats]
    """For each step, nodes × state."""
    inputs: list[Floats]
    """For each step, actions × next nodes × probes × state: what each operator is applied to."""


def split(worth: Floats, sharp: Bools) -> tuple[Floats, Floats]:
    """The part that goes through the probes, and the part that applies to x itself."""
    smooth = worth.copy()
    smooth[..., 0, sharp] = 0
    return smooth, (worth - smooth)[..., 0, :]
