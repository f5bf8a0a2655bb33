"""What learning hands back."""

from dataclasses import dataclass
from typing import Any

from foglamp.policies.learned import Policy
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
    """Limits on expected episode totals."""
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
            "estimate": self.estimate.to_dict(),
            "improvement": self.improvement.to_dict() if self.improvement else None,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        lines = [f"Verdict: {self.verdict}"] if self.verdict else []
        lines += [
            f"  expected total of {name} at most {budget:g}: {self.verdicts[name]}"
            for name, budget in self.budgets.items()
        ]
        lines += [f"The learned policy, on held-out data ({self.estimate.scope()}):"]
        lines += [self.estimate.table()]
        if self.improvement:
            lines += ["Minus the logging policy:", self.improvement.table()]
        return "\n".join([*lines, self.estimate.remarks(*self.notes)])
