"""The README's picture: what learned policies were said to earn on Clinic, and truly earn."""

from pathlib import Path

import numpy as np
from common import over_seeds
from matplotlib import rc_context
from matplotlib.figure import Figure

import foglamp as fl
from foglamp.cli.demo import learn_naively
from foglamp.tasks.clinic import Clinic

DATA_SETS, EPISODES = 12, 20_000
BLUE, ORANGE, GREY = "#1f6fb2", "#c8600a", "#687385"


def promised_and_delivered(seed):
    logs = Clinic().logs(EPISODES, seed=seed)
    return [
        (
            *vars(each.estimate.reward).values(),
            Clinic().value(each.policy, episodes=50_000)["wellbeing"],
        )
        for each in (fl.learn(logs), learn_naively(logs, {}, seed=0))
    ]


def draw(found):
    figure = Figure(figsize=(7.6, 3.3), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = "foglamp", "The same, ignoring the confounding"
    for axes, title, colour, runs in zip(
        panels, titles, (BLUE, ORANGE), found.swapaxes(0, 1), strict=True
    ):
        (value, low, high, truth), place = runs.T, np.arange(len(runs))
        bars = axes.errorbar(
            place, value, [value - low, high - value], fmt="o", color=colour, mfc="white"
        )
        (crosses,) = axes.plot(place, truth, "x", color="black", ms=7, mew=1.5, zorder=3)
        doctors = axes.axhline(2.86, color=GREY, ls="--", lw=1)
        axes.set_title(title, loc="left", color=colour, fontweight="bold")
        axes.set(xticks=[], xlabel=f"{DATA_SETS} simulated clinics, one learned policy each")
        axes.spines[["top", "right"]].set_visible(False)
        if axes is panels[0]:
            labels = "estimated from the logs (95%)", "what it truly earns", "the doctors"
            axes.legend([bars, crosses, doctors], labels, loc="lower left", frameon=False)
    panels[0].set(ylabel="wellbeing of a patient", ylim=(0, None))
    return figure


if __name__ == "__main__":
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "foglamp"}):
        figure = draw(np.array(over_seeds(promised_and_delivered, DATA_SETS)))
        figure.savefig(Path(__file__).parents[1] / "docs/clinic.svg", metadata={"Date": None})
