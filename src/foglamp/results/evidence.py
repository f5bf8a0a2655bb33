"""What stands behind an estimate, and can be asked for more."""

from functools import cached_property, reduce
from operator import sub
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.errors import FoglampError, require_number
from foglamp.interval import Interval
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.rules import Logged
from foglamp.results.course import Course
from foglamp.results.diagnostics import Diagnostic, Diagnostics, correction, overlap
from foglamp.results.distribution import Distribution
from foglamp.results.knots import ask
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.questions import ever_over

if TYPE_CHECKING:
    from foglamp.results.model import Model


class HoldsLogs:
    """Becomes None in a pickle or a deep copy, so that a result that is passed on holds no rows."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


class Evidence(HoldsLogs):
    """Of one policy, or of the difference between two. Each answer is found when first needed."""

    def __init__(
        self,
        model: "Model",
        ledger: Ledger,
        policies: tuple[AnyPolicy, ...],
        measured: Measurement,
        level: float,
        flaw: str | None,
    ) -> None:
        self.model, self.ledger, self.policies = model, ledger, policies
        self.measured = measured
        self.level = level
        self.flaw = flaw
        self.identified = not flaw

    def __sub__(self, other: "Evidence") -> "Evidence":
        both = self.policies + other.policies
        measured = self.measured - other.measured
        return Evidence(self.model, self.ledger, both, measured, self.level, self.flaw)

    @property
    def of_logger(self) -> bool:
        return all(isinstance(policy, Logged) for policy in self.policies)

    @property
    def _policy(self) -> AnyPolicy:
        if len(self.policies) > 1:
            raise FoglampError("This is a difference of two policies. Ask each one's own estimate.")
        return self.policies[0]

    @np.errstate(over="ignore", invalid="ignore")
    def distribution(self, name: str, step: int | None) -> Distribution:
        if name in [*self.ledger.flags]:
            raise FoglampError(f"{name!r} is a chance. Ask about {self.ledger.flags[name]!r}.")
        question, knots, index, hair = ask(self.model.logs, self.ledger, name, step)
        (over,), _ = self.model.measure(question, self._policy)
        return Distribution(
            name=name,
            step=step,
            knots=knots,
            smooth=question.about == "last",
            hair=hair,
            over=over.picked(index),
            step_range=float((self.ledger.high - self.ledger.low)[question.outcome]),
            is_cost=name != self.ledger.names[0],
            identified=self.identified,
            level=self.level,
        )

    @np.errstate(over="ignore", invalid="ignore")
    def chance(self, name: str, over: float) -> Interval:
        require_number("over", over)
        question = ever_over(self.ledger, self.ledger.index(name), over)
        (measured,), _ = self.model.measure(question, self._policy)
        value, low, high = measured.within(np.zeros(1), np.ones(1), self.level)[:, 0].tolist()
        return Interval(value, low, high) if self.identified else Interval(value, 0.0, 1.0)

    @cached_property
    def course(self) -> Course:
        return self.model.course(self.ledger, self._policy)

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def uncorrected(self) -> Measurement | None:
        if self.of_logger or not (self.identified and self.model.logs.roles.proxies):
            return None
        return reduce(sub, (self.model.uncorrected(self.ledger, each) for each in self.policies))

    @cached_property
    def diagnostics(self) -> Diagnostics:
        if self.of_logger:
            return Diagnostics()
        if len(self.policies) == 1:
            courses = {"this policy": self.course}
        else:
            names = zip(("the first policy", "the second policy"), self.policies, strict=True)
            courses = {name: self.model.course(self.ledger, policy) for name, policy in names}
        found = {"overlap": overlap(courses), "correction": self.correction("the answer")}
        return Diagnostics(self.model.checks | found)

    def correction(self, what: str) -> Diagnostic:
        if self.uncorrected is None:
            proxies = self.model.logs.roles.proxies
            lacking = "The value is not identified" if proxies else "No proxies were named"
            return Diagnostic.skipped(f"{lacking}, so there is no correction to judge.")
        return correction(self.measured - self.uncorrected, self.ledger, what)
