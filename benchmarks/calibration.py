"""How often 95% intervals hold the truth on random problems that nothing was tuned to.

    python benchmarks/calibration.py [bridges] [unconfounded] [broken]

A run is one policy on one data set. The first two parts score each model where its assumptions
hold, and the last where they do not.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from common import covers, header, over_seeds, row, width_over_need
from scipy.stats import binomtest

import foglamp as fl
from foglamp.tasks.families import random_problem

SIZES = 300, 3000, 30_000
PROBLEMS = {"bridges": 80, "unconfounded": 40, "broken": 30}
LEARNED_FROM_MOST = 40
"""Of the problems, how many are also learned on at the largest size."""
LEARNED_UNCONFOUNDED = 15
"""And how many without proxies, where the search is slower, each at one of the sizes."""


@dataclass(frozen=True)
class Run:
    slices: list[str]
    estimate: fl.Estimate
    truth: dict[str, float]
    verdict: str | None = None
    budget: float = np.inf

    def error(self, name):
        return abs(self.estimate.totals[name].value - self.truth[name])


def policies(task):
    def on_proxy(now):
        return (now["proxy_0"] == "p" if task.categorical else now["proxy_0"] > 0.3).astype(int)

    def on_covariates(now):
        return ((now["age"] > 52) | (now["group"] == "b")).astype(int)

    return [fl.always(0), on_proxy, on_covariates][: 3 if task.covariates else 2]


@cache
def truth(task, policy, episodes=200_000):
    return task.value(policy, episodes=episodes, seed=task.seed + 1)


def slices(task, episodes, kind):
    horizon = "1" if task.horizon == 1 else "2 to 5" if task.horizon <= 5 else "10 to 50"
    proxies = "useless" if not task.proxy_signal else "faint" if task.proxy_signal < 1 else "sharp"
    confounding = {0: "none", 1: "moderate", 2: "strong"}[task.confounding]
    return [
        "All",
        f"Episodes: {episodes:,}",
        f"Horizon: {horizon}",
        f"Proxies: {proxies}",
        f"Confounding: {confounding}",
        f"Policy: {kind}",
        *["Dynamics change"] * bool(task.drift and task.horizon > 1),
        *["Cost in the tails"] * task.tail_cost,
        *["Well identified"] * (proxies == "sharp" and task.baseline and episodes > SIZES[0]),
    ]


def fixed(task, logs, rules):
    model, kinds = fl.fit(logs), ("constant", "a rule", "a rule")
    return [
        Run(
            slices(task, logs.episodes, kind),
            replace(model.evaluate(rule, horizon=task.horizon), evidence=None),
            truth(task, rule),
        )
        for rule, kind in zip(rules, kinds, strict=False)
    ]


def learned(task, logs):
    """The budget is a little under what the logger spent."""
    budget = 0.9 * logs.outcomes[:, 1].sum() / logs.episodes
    result = fl.learn(logs, budgets={"cost": budget}, horizon=task.horizon)
    found = (
        replace(result.estimate, evidence=None),
        truth(task, result.policy, max(5 * logs.episodes, 30_000)),
        result.verdict,
        budget,
    )
    return [Run(slices(task, logs.episodes, "learned"), *found)]


def read(task, episodes, **roles):
    return fl.read_logs(task.table(episodes, seed=task.seed), roles=replace(task.roles, **roles))


def without_proxies(task, episodes):
    return read(task, episodes, covariates=task.roles.observed, proxies=(), instruments=())


def bridges(seed):
    task, found = random_problem(seed), []
    rules = policies(task)
    for episodes in SIZES:
        found += fixed(task, logs := read(task, episodes), rules)
        if episodes < SIZES[-1] or seed % 1000 < LEARNED_FROM_MOST:
            found += learned(task, logs)
    return found


def unconfounded(seed):
    """Also each fixed policy's two errors, by the bridges and without them."""
    task, found, pairs = replace(random_problem(seed), confounding=0.0), [], []
    rules = policies(task)
    for episodes in (size for size in SIZES if size * task.horizon <= 300_000):
        found += (plain := fixed(task, logs := without_proxies(task, episodes), rules))
        if episodes == SIZES[seed % 3] and seed % 1000 < LEARNED_UNCONFOUNDED:
            found += learned(task, logs)
        if task.proxy_signal:
            bridged = fixed(task, read(task, episodes), rules)
            pairs += [
                (a.slices, [run.error(name) / spread for run in (a, b)])
                for a, b in zip(bridged, plain, strict=True)
                for name, spread in zip(
                    a.truth, logs.by_episode(logs.outcomes.T).std(axis=1), strict=True
                )
            ]
    return found, pairs


def broken(seed):
    task = replace(random_problem(seed), confounding=2.0, proxy_signal=1.5)
    rules, wider = (
        policies(task),
        replace(task, states=4, categorical=False, gaussian=False, tail_cost=False),
    )
    cases = {
        "Confounded, with no proxies named": fixed(task, without_proxies(task, 3000), rules),
        "One proxy for four hidden states": fixed(
            wider, read(wider, 3000, proxies=("proxy_0",)), policies(wider)
        ),
    }
    return [replace(run, slices=[title]) for title, runs in cases.items() for run in runs]


def print_slices(runs):
    by_slice = defaultdict(list)
    for run in runs:
        for name in run.slices:
            by_slice[name].append(run)
    header(
        "Slice",
        "Runs",
        "Identified",
        "Reward covered",
        "Cost covered",
        "Cost past its bound",
        "Width over need",
        "Passes",
    )
    for name, own in sorted(by_slice.items()):
        known = [run for run in own if run.estimate.identified]
        if not known:
            row(name, len(own), "0%", "", "", "", "", "yes")
            continue
        covered = [
            sum(covers(r.estimate.totals[k], r.truth[k]) for r in known) for k in ("reward", "cost")
        ]
        past = sum(run.truth["cost"] > run.estimate.costs["cost"].high for run in known)
        tests = [binomtest(each, len(known), 0.93, "less") for each in covered]
        tests.append(binomtest(past, len(known), 0.05, "greater"))
        width = width_over_need(
            [(r.estimate.totals[k], r.truth[k]) for r in known for k in r.truth]
        )
        shares = (f"{count / len(known):.1%}" for count in (*covered, past))
        passes = "yes" if min(test.pvalue for test in tests) > 0.01 else "no"
        row(name, len(own), f"{len(known) / len(own):.0%}", *shares, f"{width:.2f}", passes)
    if judged := [run for run in runs if run.verdict]:
        met = [run for run in judged if run.verdict == "met"]
        wrongly = sum(run.truth["cost"] > run.budget for run in met)
        print(
            f'Of {len(judged)} learned policies, {len(met)} were "met", {wrongly} of them wrongly.'
        )


def print_ratios(pairs):
    header("Without confounding", "Estimates", "The bridges' mean error over the other model's")
    for name in sorted(
        {s for own, _ in pairs for s in own if s.startswith(("Proxies", "Episodes"))}
    ):
        errors = np.array([each for own, each in pairs if name in own])
        row(name, len(errors), f"{np.divide(*errors.mean(axis=0)):.2f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or PROBLEMS:
        problems = over_seeds(globals()[part], PROBLEMS[part])
        if part == "unconfounded":
            problems, pairs = zip(*problems, strict=True)
            print_ratios([pair for each in pairs for pair in each])
        print_slices([run for each in problems for run in each])
