"""What training hands back."""

from dataclasses import dataclass
from typing import Any

from foglamp.arrays import Values
from foglamp.learning import pages
from foglamp.learning.result import Result
from foglamp.logs.episodes import Logs
from foglamp.report.page import Page


@dataclass(frozen=True, kw_only=True, repr=False)
class TrainingResult(Result):
    """The estimate rests on fresh episodes, which training never saw."""

    logs: Logs
    """Every step that training learned from."""
    curve: dict[str, Values]
    """For each episode of training: the "steps" taken by its end, its "reward" and its costs."""
    cost_spent: dict[str, float]
    """In training."""
    verdict_steps: int
    verdict_cost: dict[str, float]
    seed: int

    @property
    def steps(self) -> int:
        return int(self.curve["steps"].max(initial=0))

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "steps of training": self.steps,
            "steps of checking": self.verdict_steps,
            "seed": self.seed,
        }

    def to_dict(self, *, diagnostics: bool = True) -> dict[str, Any]:
        return super().to_dict(diagnostics=diagnostics) | {
            "steps": self.steps,
            "cost_spent": self.cost_spent,
            "verdict_steps": self.verdict_steps,
            "verdict_cost": self.verdict_cost,
            "curve": {name: values.tolist() for name, values in self.curve.items()},
        }

    def _page(self, *, full: bool) -> Page:
        return pages.result(self, full, [pages.training(self)] if full else [])

    def __repr__(self) -> str:
        def spent(steps: int, costs: dict[str, float]) -> str:
            return ", ".join(
                [f"{steps:,} steps", *(f"{name} {c:,.4g}" for name, c in costs.items())]
            )

        return (
            f"Spent on training: {spent(self.steps, self.cost_spent)}\n"
            f"Spent on checking: {spent(self.verdict_steps, self.verdict_cost)}\n"
            + super().__repr__()
        )
