"""What `evaluate` finds for one policy, for two side by side, or for a ranking."""

from dataclasses import dataclass
from typing import Any

from foglamp.results.distribution import Distribution
from foglamp.results.estimate import Estimate
from foglamp.results.ranking import Ranking


@dataclass(frozen=True)
class InTurn:
    """One policy's estimate, or two policies' and then their difference."""

    names: list[str]
    estimates: tuple[Estimate, ...]

    def to_dict(self) -> dict[str, Any]:
        keys = ("estimate", "versus", "difference")
        return {key: each.to_dict() for key, each in zip(keys, self.estimates, strict=False)}

    def report(self, path: Any) -> None:
        self.estimates[0].report(path)

    def __str__(self) -> str:
        titled = zip([*self.names, "First minus second"], self.estimates, strict=False)
        tables = [f"{title}:\n{each.table()}" for title, each in titled]
        last, notes = self.estimates[-1], (note for each in self.estimates for note in each.notes)
        return "\n".join([f"Expected values ({last.scope()})", *tables, last.remarks(*notes)])


@dataclass(frozen=True)
class Spread:
    """The distributions of one policy's totals."""

    policy: str
    laws: dict[str, Distribution]

    @classmethod
    def of(cls, found: InTurn | Ranking, outcomes: tuple[str, ...]) -> "Spread":
        """Of the first policy, or the best."""
        if isinstance(found, Ranking):
            policy, estimate = found.best.name, found.estimate
        else:
            policy, estimate = found.names[0], found.estimates[0]
        return cls(policy, {name: estimate.distribution(name) for name in outcomes})

    def to_dict(self) -> dict[str, Any]:
        return {self.policy: {name: law.to_dict() for name, law in self.laws.items()}}

    def __str__(self) -> str:
        return "\n".join(map(str, [f"Under {self.policy}:", *self.laws.values()]))
