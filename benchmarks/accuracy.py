"""Mean absolute error of `evaluate` on problems whose values are known."""

from functools import partial

import numpy as np
from common import covers, header, mean_and_error, over_seeds, row

import foglamp as fl
from foglamp.tasks.drift import Drift
from foglamp.tasks.tabular import three_state, two_state

DATA_SETS = 200


def tabular(task, *chances_of_one):
    def policy(chance, now):
        one = chance[now["proxy"].astype(int)]
        return {0: 1 - one, 1: one}

    chances = np.array(chances_of_one, float)
    return task, [(partial(policy, c), task.exact_value(np.c_[1 - c, c])) for c in chances]


PROBLEMS = {
    "TwoState": tabular(two_state(), [0, 0, 0], [1, 1, 1], [0, 0, 1], [0.5, 0.5, 0.5]),
    "ThreeState": tabular(three_state(), [0, 0, 1], [1, 1, 0], [0, 1, 0]),
    "Drift": (Drift(), [(Drift.target, 1.8314)]),
}
SIZES = {
    "TwoState": (5000, 20_000, 50_000),
    "ThreeState": (1000, 10_000),
    "Drift": (256, 1024, 4096),
}


def errors(name, episodes, seed):
    task, policies = PROBLEMS[name]
    model = fl.fit(task.logs(episodes, seed=seed))
    found = [(model.evaluate(policy).reward, truth) for policy, truth in policies]
    return np.mean(
        [(abs(i.value - v), covers(i, v), (i.high - i.low) / 2) for i, v in found], axis=0
    )


if __name__ == "__main__":
    header("Problem", "Episodes", "Mean absolute error", "Coverage", "Median half-width")
    for name, sizes in SIZES.items():
        for episodes in sizes:
            error, covered, reach = np.transpose(
                over_seeds(partial(errors, name, episodes), DATA_SETS)
            )
            row(
                name,
                f"{episodes:,}",
                mean_and_error(error, 4),
                f"{covered.mean():.1%}",
                f"{np.median(reach):.3f}",
            )
