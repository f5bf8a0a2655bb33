"""Which column plays which part."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Column names by role, spelled as the user gave them."""

    action: str | tuple[str, ...]
    """Continuous actions may have several columns."""
    reward: str | None = None
    costs: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    proxies: tuple[str, ...] = ()
    instruments: tuple[str, ...] = ()
    episode: str | None = None
    time: str | None = None
    terminated: str | None = None
    weight: str | None = None

    @property
    def observed(self) -> tuple[str, ...]:
        """The columns that a policy may read."""
        return self.covariates + self.proxies

    @property
    def action_columns(self) -> tuple[str, ...]:
        return (self.action,) if isinstance(self.action, str) else self.action

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.costs if self.reward is None else (self.reward, *self.costs)

    @property
    def observations(self) -> tuple[str, ...]:
        return self.observed + self.instruments

    @property
    def assignments(self) -> list[tuple[str, str]]:
        """Every (role, column)."""
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return [
            (role, name)
            for role, value in values
            if value is not None
            for name in ([value] if isinstance(value, str) else value)
        ]

    @property
    def named(self) -> list[str]:
        return [name for _, name in self.assignments]
