"""The reward that each budget buys."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from foglamp.learning import pages
from foglamp.report.page import Page
from foglamp.report.reportable import Reportable
from foglamp.results.estimate import Estimate
from foglamp.results.tables import aligned

if TYPE_CHECKING:
    from foglamp.learning.result import Result


@dataclass(frozen=True, kw_only=True, repr=False)
class Frontier(Reportable):
    """A result for each budget, from the tightest. Their verdicts hold together, so any one of
    their policies may be picked after looking."""

    cost: str
    results: "tuple[Result, ...]"

    def __getitem__(self, index: int) -> "Result":
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    @property
    def estimate(self) -> Estimate:
        return self.results[-1].estimate

    def rows(self) -> list[list[Any]]:
        header = [
            "budget",
            self.results[0].limited(self.cost),
            self.estimate.reward_name,
            "verdict",
        ]
        return [header] + [
            [
                f"{each.budgets[self.cost]:g}",
                each.spent(self.cost),
                each.estimate.reward,
                each.verdict,
            ]
            for each in self.results
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "cost": self.cost,
            "results": [each.to_dict(diagnostics=False) for each in self.results],
        }

    def _page(self, *, full: bool) -> Page:
        return pages.frontier(self, full)

    def __repr__(self) -> str:
        title = f"What each budget on {self.cost} buys, on held-out data ({self.estimate.scope()}):"
        return f"{title}\n{aligned(self.rows())}"
