"""What learning hands back."""

from dataclasses import asdict, dataclass
from typing import Any

from foglamp.arrays import Values
from foglamp.logs.episodes import Logs
from foglamp.policies.learned import Policy
from foglamp.policies.shield import Window
from foglamp.results.budgets import Verdict, overall
from foglamp.results.estimate import Estimate


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Every figure rests on held-out episodes, which the search never saw."""

    policy: Policy
    estimate: Estimate
    improvement: Estimate | None
    """The policy's totals minus the logger's. None for a horizon longer than the logs'."""
    budgets: dict[str, float]
    """Limits on expected episode totals. A window limit implies one."""
    windows: dict[str, Window]
    verdicts: dict[str, Verdict]
    notes: tuple[str, ...]

    @property
    def verdict(self) -> Verdict | None:
        """ "met" if every budget is, "not met" if any is not, else "unknown". None without any."""
        return overall(self.verdicts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "verdicts": self.verdicts,
            "budgets": self.budgets,
            "windows": {name: asdict(window) for name, window in self.windows.items()},
            "estimate": self.estimate.to_dict(),
            "improvement": self.improvement.to_dict() if self.improvement else None,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        lines = [f"Verdict: {self.verdict}"] if self.verdict else []
        lines += [f"  {self._limit(name)}: {verdict}" for name, verdict in self.verdicts.items()]
        lines += [f"The learned policy, on held-out data ({self.estimate.scope()}):"]
        lines += [self.estimate.table()]
        if self.improvement:
            lines += ["Minus the logging policy:", self.improvement.table()]
        return "\n".join([*lines, self.estimate.remarks(*self.notes)])

    def _limit(self, name: str) -> str:
        if window := self.windows.get(name):
            return f"expected {name} over any {window.steps} steps at most {window.at_most:g}"
        return f"expected total of {name} at most {self.budgets[name]:g}"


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

    @property
    def steps(self) -> int:
        return int(self.curve["steps"].max(initial=0))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "steps": self.steps,
            "cost_spent": self.cost_spent,
            "verdict_steps": self.verdict_steps,
            "verdict_cost": self.verdict_cost,
            "curve": {name: values.tolist() for name, values in self.curve.items()},
        }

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
