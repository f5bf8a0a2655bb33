"""Fitting the bridges: what is chosen once, and what any logs of the same kind then give."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foglamp.bridge.checks import flaw, refuse_stale_proxies
from foglamp.bridge.coverage import find_coverage
from foglamp.bridge.design import Recipe, build_design, fit_recipe
from foglamp.bridge.equations import FALSE_ALARMS, drift, p_value, unexplained
from foglamp.bridge.fit import Fit
from foglamp.bridge.periods import fit_periods
from foglamp.kernels.features import Kernel
from foglamp.logs.episodes import Logs
from foglamp.results.follow_up import follow_up_weights

Bridges = Literal["auto", "shared", "per-step"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    seed: int = 0
    kernel: Kernel = "gaussian"
    bridges: Bridges = "auto"
    regularize: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Blueprint:
    """A fit without its rows. Stage 2 is a weight on each row, so it is solved again from them."""

    settings: Settings
    recipe: Recipe
    width: int | None
    """How many steps each bridge is fitted on. None for all."""
    flaw: str | None = None
    """Why no value but the logger's is identified, if so."""

    def fit(self, logs: Logs) -> Fit:
        return _checked(self.unchecked(logs))

    def unchecked(self, logs: Logs) -> Fit:
        design = build_design(self.recipe, logs)
        followed = follow_up_weights(logs, design.matrix, design.position)[design.order]
        return Fit(
            logs=logs,
            design=design,
            followed=followed,
            coverage=find_coverage(logs, design),
            periods=fit_periods(
                logs, design, followed, min(self.width or logs.horizon, logs.horizon)
            ),
            unexplained=np.zeros(0),
        )

    def may_narrow(self, logs: Logs) -> bool:
        return (
            self.settings.bridges == "auto"
            and not logs.continuing
            and (self.width or logs.horizon) > 1
        )

    def narrowed(self, logs: Logs) -> "Blueprint":
        """The width stays odd, so that each window is centred."""
        return replace(self, width=(self.width or logs.horizon) // 3 | 1)


def draw_up(logs: Logs, settings: Settings) -> tuple[Blueprint, Fit]:
    """With the widest window of steps within which nothing seems to change."""
    if settings.regularize:
        refuse_stale_proxies(logs)
    rng = np.random.default_rng(settings.seed)
    blueprint = Blueprint(
        settings=settings,
        recipe=fit_recipe(logs, kernel=settings.kernel, regularize=settings.regularize, rng=rng),
        width=1 if settings.bridges == "per-step" and not logs.continuing else None,
    )
    fit = blueprint.unchecked(logs)
    while blueprint.may_narrow(logs) and p_value([*drift(fit).values()]) < FALSE_ALARMS:
        blueprint = blueprint.narrowed(logs)
        fit = replace(
            fit, periods=fit_periods(logs, fit.design, fit.followed, blueprint.width or 1)
        )
    fit = _checked(fit)
    return replace(blueprint, flaw=flaw(fit) if settings.regularize else None), fit


def _checked(fit: Fit) -> Fit:
    return replace(fit, unexplained=unexplained(fit))
