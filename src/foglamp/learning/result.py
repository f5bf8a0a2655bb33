"""What learning hands back."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from foglamp.errors import FoglampError, listing, require_number
from foglamp.interval import Interval
from foglamp.learning import pages
from foglamp.learning.frontier import Frontier
from foglamp.policies.learned import Policy
from foglamp.policies.shield import Window
from foglamp.report.page import Page
from foglamp.report.reportable import Reportable
from foglamp.results.budgets import Budgets, Chance, Verdict, overall, windows_in
from foglamp.results.diagnostics import Diagnostics
from foglamp.results.estimate import Estimate, plain

if TYPE_CHECKING:
    from foglamp.learning.study import Study


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Reportable):
    """Every figure rests on held-out episodes, which the search never saw."""

    policy: Policy
    estimate: Estimate
    improvement: Estimate | None = None
    """The policy's totals minus the logger's. None for a horizon longer than the logs'."""
    budgets: dict[str, float]
    """Limits on expected episode totals, or on chances. A window limit implies one."""
    windows: dict[str, Window]
    chances: dict[str, Chance]
    verdicts: dict[str, Verdict]
    notes: tuple[str, ...]
    study: "Study | None" = field(default=None, compare=False)

    @classmethod
    def of(
        cls,
        policy: Policy,
        given: Budgets,
        limits: dict[str, float],
        verdicts: dict[str, Verdict],
        notes: list[str],
        **others: Any,
    ) -> Self:
        """`limits` and `verdicts` go by the ledger's names, in the order of the budgets `given`."""
        return cls(
            policy=replace(policy, budgets=limits, verdict=overall(verdicts)),
            budgets=dict(zip(given, limits.values(), strict=True)),
            windows=windows_in(given),
            chances={name: each for name, each in given.items() if isinstance(each, Chance)},
            verdicts=dict(zip(given, verdicts.values(), strict=True)),
            notes=tuple(notes),
            **others,
        )

    @property
    def verdict(self) -> Verdict | None:
        """ "met" if every budget is, "not met" if any is not, else "unknown". None without any."""
        return overall(self.verdicts)

    @property
    def diagnostics(self) -> Diagnostics:
        return self.estimate.diagnostics

    @property
    def settings(self) -> dict[str, Any]:
        return self.study.settings if self.study else {}

    @property
    def hard_limits(self) -> tuple[str, ...]:
        return self.policy.allowed.words if self.policy.allowed else ()

    def limited(self, cost: str) -> str:
        """The name, among the estimate's costs, of what this cost's budget limits."""
        return self.chances[cost].flag(cost) if cost in self.chances else cost

    def spent(self, cost: str) -> Interval:
        return self.estimate.costs[self.limited(cost)]

    @property
    def tradable(self) -> list[str]:
        """The costs that can have a frontier, those with budgets first."""
        costs = dict.fromkeys([*self.budgets, *self.policy.roles.costs]) if self.study else ()
        return [name for name in costs if name not in self.windows]

    def frontier(self, cost: str | None = None, budgets: Iterable[float] | None = None) -> Frontier:
        """What is learned under each of some `budgets` on one cost, with all else as it was.

        By default, six that span what can be done, on the first cost with a budget.
        """
        cost = next(iter(self.tradable), "") if cost is None else cost
        if not self.study or cost not in self.tradable:
            raise FoglampError(
                "A frontier is for a result of learn, and a cost without a window limit. Those"
                f" here are: {listing(self.tradable)}."
            )
        if budgets is None:
            return self.study.frontier(cost, None)
        amounts = list(budgets) if isinstance(budgets, Iterable) else [budgets]
        for amount in amounts:
            require_number("Each of a frontier's budgets", amount)
        return self.study.frontier(cost, amounts or None)

    def to_dict(self, *, diagnostics: bool = True) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "verdicts": self.verdicts,
            "budgets": self.budgets,
            "windows": plain(self.windows),
            "chances": plain(self.chances),
            "allowed": self.hard_limits,
            "estimate": self.estimate.to_dict(diagnostics=diagnostics),
            "improvement": self.improvement and self.improvement.to_dict(diagnostics=False),
            "notes": self.notes,
        }

    def _page(self, *, full: bool) -> Page:
        return pages.result(self, full)

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), self.estimate.remarks(*self.notes)])

    def _lines(self) -> list[str]:
        lines = [f"Verdict: {self.verdict}"] if self.verdict else []
        lines += [f"  {self.limit(name)}: {verdict}" for name, verdict in self.verdicts.items()]
        lines += [f"Hard limit: {words}" for words in self.hard_limits]
        lines += [f"The learned policy, on held-out data ({self.estimate.scope()}):"]
        lines += [self.estimate.table()]
        if self.improvement:
            lines += ["Minus the logging policy:", self.improvement.table()]
        return lines

    def limit(self, name: str) -> str:
        """A cost's budget, in words."""
        if window := self.windows.get(name):
            return f"expected {name} over any {window.steps} steps at most {window.at_most:g}"
        if name in self.chances:
            return f"{self.limited(name)} in any step of an episode at most {self.budgets[name]:g}"
        return f"expected total of {name} at most {self.budgets[name]:g}"


@dataclass(frozen=True, kw_only=True, repr=False)
class TreeResult(Result):
    """The policy is a tree, and the verdict is the tree's."""

    full: Result
    """Of the policy that was learned without that restriction."""
    given_up: Estimate
    """The full policy's totals minus the tree's."""

    def to_dict(self, *, diagnostics: bool = True) -> dict[str, Any]:
        return super().to_dict(diagnostics=diagnostics) | {
            "tree": repr(self.policy),
            "full": self.full.to_dict(diagnostics=False),
            "given_up": self.given_up.to_dict(diagnostics=False),
        }

    def _page(self, *, full: bool) -> Page:
        return pages.result(self, full, [pages.tree(self)])

    def _lines(self) -> list[str]:
        verdict = f" (verdict: {self.full.verdict})" if self.full.verdict else ""
        return [
            *super()._lines(),
            *(f"The full policy{verdict} minus this tree:", self.given_up.table()),
            *("The tree:", textwrap.indent(repr(self.policy), "  ")),
        ]
