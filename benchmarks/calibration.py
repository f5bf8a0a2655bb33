"""How often 95% intervals hold the truth on random problems that nothing was tuned to.

With --unconfounded the logger ignores the hidden state, and the proxies are named as covariates.
"""

import sys
from dataclasses import replace

from common import covers, over_seeds, print_coverage

import foglamp as fl
from foglamp.tasks.families import random_problem

PROBLEMS = 120


def policies(task):
    def on_proxy(now):
        return (now["proxy_0"] == "p" if task.categorical else now["proxy_0"] > 0.3).astype(int)

    def on_covariates(now):
        return ((now["age"] > 52) | (now["group"] == "b")).astype(int)

    return [fl.always(0), on_proxy, on_covariates][: 3 if task.covariates else 2]


def runs(seed):
    task, found = random_problem(seed), []
    roles = task.roles
    if "--unconfounded" in sys.argv:
        task = replace(task, confounding=0.0)
        roles = replace(roles, covariates=roles.observed, proxies=(), instruments=())
    truths = [task.value(policy, seed=seed + 1) for policy in policies(task)]
    for episodes in (300, 3000):
        model = fl.fit(fl.read_logs(task.table(episodes, seed=seed), roles=roles))
        slices = ["All", f"{episodes:,} episodes", f"Proxy signal {task.proxy_signal:g}"]
        slices += ["Dynamics change"] * bool(task.drift and task.horizon > 1)
        slices += ["Horizon 10 or 20"] * (task.horizon >= 10)
        for policy, truth in zip(policies(task), truths, strict=True):
            estimate = model.evaluate(policy)
            for name, interval in ({"reward": estimate.reward} | estimate.costs).items():
                error = abs(interval.value - truth[name]) / (interval.high - interval.low)
                found.append((slices, (estimate.identified, covers(interval, truth[name]), error)))
    return found


if __name__ == "__main__":
    print_coverage(over_seeds(runs, PROBLEMS))
