"""Quantiles, CVaR and chances against simulation, on random problems with informative proxies."""

from dataclasses import replace

import numpy as np
from calibration import policies
from common import over_seeds, print_coverage

import foglamp as fl
from foglamp.tasks.families import random_problem

PROBLEMS, EPISODES, SIMULATED = 60, 3000, 100_000


def runs(seed):
    task, found = random_problem(seed), []
    task = replace(task, proxy_signal=max(task.proxy_signal, 0.7), horizon=min(task.horizon, 10))
    policy = policies(task)[seed % 2]
    estimate = fl.evaluate(task.logs(EPISODES, seed=seed), policy)
    if not estimate.identified:
        return found
    real, step = task.outcomes(policy, episodes=SIMULATED), task.horizon // 2
    for title, law, values in (
        ("Total reward", estimate.distribution(), real["reward"].sum(axis=1)),
        ("One step's reward", estimate.distribution(step=step), real["reward"][:, step]),
    ):
        for share in (0.05, 0.5, 0.95):
            found.append(([f"{title}: quantiles"], law.quantile(share), np.quantile(values, share)))
        found.append(([f"{title}: CVaR"], law.cvar(0.1), np.sort(values)[: SIMULATED // 10].mean()))
    law, totals = estimate.distribution("cost"), real["cost"].sum(axis=1)
    for over in {0, np.quantile(totals, 0.8, method="lower")} - {task.horizon}:
        found.append(
            (["Total cost: chance of passing"], law.chance_over(over), (totals > over).mean())
        )
    found.append((["Total cost: CVaR"], law.cvar(0.1), np.sort(totals)[-SIMULATED // 10 :].mean()))
    for name, over in (("cost", 0), ("reward", np.quantile(real["reward"][:, 0], 0.95).clip(0))):
        ever = (real[name] > over).any(axis=1).mean()
        found.append((["Chance of ever passing"], estimate.chance(name, over=over), ever))
    return found


if __name__ == "__main__":
    print_coverage(over_seeds(runs, PROBLEMS))
