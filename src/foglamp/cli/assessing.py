"""What `inspect` finds, and `evaluate` for one policy or for two side by side."""

from dataclasses import dataclass
from typing import Any

from foglamp.api import fit
from foglamp.errors import FoglampError
from foglamp.logs.shards import Data
from foglamp.logs.summary import summarise
from foglamp.results.distribution import Distribution
from foglamp.results.estimate import Estimate
from foglamp.results.inspection import Inspection, read_as
from foglamp.results.model import Model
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
        last = self.estimates[-1]
        notes = (note for each in self.estimates for note in each.notes)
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


def fitted(logs: Data, settings: dict[str, Any]) -> Model:
    """It takes the settings that concern the fit out of `settings`."""
    own = {key: settings.pop(key) for key in ("seed", "kernel", "bridges") if key in settings}
    return fit(logs, **own)


def inspected(logs: Data, settings: dict[str, Any]) -> Inspection:
    """If no model can be fitted, the error still says how the logs were read."""
    settings.pop("level", None)
    try:
        return fitted(logs, settings).inspect(**settings)
    except FoglampError as error:
        error.add_note(read_as(summarise(logs)))
        raise


def assessed(model: Model, named: list[tuple[str, Any]], settings: dict[str, Any]) -> InTurn:
    names, policies = map(list, zip(*named, strict=True))
    if policies[1:]:
        return InTurn(names, model.side_by_side(*policies, **settings))
    return InTurn(names, (model.evaluate(*policies, **settings),))
