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


def draw_panel(axes, title, colour, runs, *, intervals):
    (value, low, high, truth), place = runs.T, np.arange(len(runs))
    reach = [value - low, high - value] if intervals else None
    marks = {
        "estimated from the logs": axes.errorbar(
            place, value, reach, fmt="o", color=colour, mfc="w"
        ),
        "what it truly earns": axes.plot(place, truth, "x", color="k", mew=1.5, zorder=3)[0],
        "what the doctors earn": axes.axhline(2.86, color=GREY, ls="--", lw=1),
    }
    axes.set_title(title, loc="left", color=colour, fontweight="bold")
    axes.set(xticks=[], xlabel=f"{DATA_SETS} simulated clinics, one learned policy each")
    axes.spines[["top", "right"]].set_visible(False)
    return marks


def draw(found):
    figure = Figure(figsize=(7.6, 3.3), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    marks = draw_panel(left, "foglamp", BLUE, found[:, 0], intervals=True)
    # foglamp's checks reject that fit, so it has only point estimates.
    draw_panel(right, "Ignoring the confounding", ORANGE, found[:, 1], intervals=False)
    left.legend(marks.values(), marks, loc="lower left", frameon=False)
    left.set(ylabel="a patient's wellbeing", ylim=(0, 5))
    return figure


if __name__ == "__main__":
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "foglamp"}):
        figure = draw(np.array(over_seeds(promised_and_delivered, DATA_SETS)))
        figure.savefig(Path(__file__).parents[1] / "docs/clinic.svg", metadata={"Date": None})
