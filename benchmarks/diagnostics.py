"""Each diagnostic's false alarms on sound logs, and its power on logs with a fault put in."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import covers, header, over_seeds, row

import foglamp as fl
from foglamp.tasks.families import random_problem

PROBLEMS, EPISODES = 60, 2000
NAMES = [
    "proxy strength",
    "instrument strength",
    "overlap",
    "bridge equations",
    "giveaway",
    "correction",
]


def cases(seed):
    """Each is a table and its roles. No fault changes what always taking action 0 is worth."""
    drawn, rng = random_problem(seed), np.random.default_rng(seed)
    task = replace(drawn, horizon=3 + seed % 6, choices=2 + seed % 2, states=min(drawn.states, 3))
    task = replace(task, proxy_signal=1.5, confounding=1.5, categorical=False, baseline=True)

    def logs(change=lambda table: {}, roles=None, **differences):
        own = replace(task, **differences)
        table = own.table(EPISODES, seed=seed)
        return own, fl.read_logs(table | change(table), roles=own.roles, **roles or {})

    def switching(table):
        switched = (table["action"] != np.roll(table["action"], 1)) & (table["step"] > 0)
        return {"reward": table["reward"] - 0.5 * switched}

    def persistent(table):
        return {
            n: table[n] + rng.normal(size=EPISODES)[table["episode"]] for n in task.roles.proxies
        }

    def leak(table):
        return {"note": rng.normal(table["reward"], 0.25 * table["reward"].std())}

    def shuffled(table):
        return {name: rng.permutation(table[name]) for name in task.roles.instruments}

    def rare(table):
        kept = (table["action"] != 0) | (table["episode"] < 20)
        return {name: column[kept] for name, column in table.items()}

    return {
        "Sound": logs(),
        "Sound, without confounding": logs(confounding=0.0),
        "Useless proxies": logs(proxy_signal=0.0),
        "Faint proxies": logs(proxy_signal=0.3),
        "Useless instruments, one step": logs(shuffled, horizon=1),
        "The action is in under 20 rows": logs(rare, horizon=1),
        "A cost of switching actions": logs(switching),
        "Proxy noise that persists": logs(persistent),
        "One proxy for a wider state": logs(roles={"proxies": ["proxy_0"]}, states=3),
        "A column recorded afterwards": logs(
            leak, {"covariates": [*task.roles.covariates, "note"]}
        ),
    }


def runs(seed):
    found, truths = {}, {}
    for title, (task, logs) in cases(seed).items():
        estimate = fl.evaluate(logs, fl.always(0))
        world = task.horizon, task.states
        truth = truths[world] = truths.get(world) or task.value(fl.always(0), episodes=100_000)
        raised = [estimate.diagnostics[name].status in ("warning", "changed") for name in NAMES]
        covered = np.mean([covers(estimate.totals[name], value) for name, value in truth.items()])
        found[title] = [*raised, covered]
    return found


if __name__ == "__main__":
    by_case = defaultdict(list)
    for problem in over_seeds(runs, PROBLEMS):
        for title, figures in problem.items():
            by_case[title].append(figures)
    header("Logs", *map(str.capitalize, NAMES), "Coverage")
    for title, figures in by_case.items():
        row(title, *(f"{share:.0%}" for share in np.mean(figures, axis=0)))
