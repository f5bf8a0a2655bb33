"""Which column plays which part."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Column names by role, spelled as the user gave them."""

    action: str
    reward: str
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
    def outcomes(self) -> tuple[str, ...]:
        return (self.reward, *self.costs)
