"""What the policies that `learn` returns truly earn on Clinic, by simulation."""

import sys
from functools import partial

import numpy as np
from common import covers, header, mean_and_error, over_seeds, row

import foglamp as fl
from foglamp.tasks.clinic import Clinic

OPTIMUM = 3.44
BUDGET = 0.6


def truth(result, seed):
    return Clinic().value(result.policy, episodes=100_000, seed=seed + 1_000_000)


def earned(task, episodes, options, seed):
    logs = task.logs(episodes, seed=seed)
    return [truth(fl.learn(logs, **each), seed)["wellbeing"] for each in options]


def under_budget(seed):
    result = fl.learn(Clinic().logs(20_000, seed=seed), budgets={"harm": BUDGET})
    real, met = truth(result, seed), result.verdict == "met"
    covered = covers(result.estimate.costs["harm"], real["harm"])
    return real["wellbeing"], real["harm"], met, met and real["harm"] > BUDGET, covered


def regret():
    header("Episodes", "True value", "Worst", "Regret")
    sizes, regrets = (500, 2000, 5000, 20_000), []
    for episodes in sizes:
        values = np.ravel(over_seeds(partial(earned, Clinic(), episodes, [{}]), 40))
        regrets.append(OPTIMUM - values.mean())
        row(f"{episodes:,}", mean_and_error(values, 3), f"{values.min():.2f}", f"{regrets[-1]:.3f}")
    print(f"\nRegret falls as episodes^{np.polyfit(np.log(sizes), np.log(regrets), 1)[0]:.2f}")


def budget():
    header("True value", "True harm", '"met"', 'Wrongly "met"', "Harm's interval covers")
    value, harm, *shares = np.transpose(over_seeds(under_budget, 100))
    row(mean_and_error(value, 3), mean_and_error(harm, 3), *(f"{s.mean():.0%}" for s in shares))


def pessimism():
    header("The logger almost never", "Pessimistic", "Plug-in", "Difference", "Worst of each")
    for title, task in {
        "tries a third, worse action (0.2%)": Clinic(experiment_chance=0.002),
        "waits (1–4%)": Clinic(treat_chances=(0.96, 0.98, 0.99)),
        "treats (1–4%)": Clinic(treat_chances=(0.01, 0.02, 0.04)),
    }.items():
        job = partial(earned, task, 2000, [{}, {"pessimism": 0}])
        careful, plain = np.transpose(over_seeds(job, 40))
        worst = f"{careful.min():.2f}, {plain.min():.2f}"
        difference = mean_and_error(careful - plain, 2)
        row(title, f"{careful.mean():.2f}", f"{plain.mean():.2f}", difference, worst)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("regret", "budget", "pessimism"):
        globals()[part]()
