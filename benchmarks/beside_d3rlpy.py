"""foglamp beside d3rlpy's fitted Q evaluation (FQE) and conservative Q-learning (CQL).

    python benchmarks/beside_d3rlpy.py [clinic] [families]

All get the same table in the same process, on one core. Times are CPU seconds, without imports.
"""

import sys
from dataclasses import replace
from functools import partial
from time import process_time

import numpy as np
from common import header, mean_and_error, over_seeds, row
from window_peers import CONSERVATISMS, conservative_q, fitted_q

import foglamp as fl
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.families import random_problem

CLINIC_OPTIMUM = 3.44
DATA_SETS, PROBLEMS, EPISODES = 5, 24, 3000


def timed(call, *arguments):
    began = process_time()
    return call(*arguments), process_time() - began


def earns(task, policy):
    return task.value(policy, episodes=50_000, seed=1)[task.roles.reward]


def contest(task, episodes, rules, seed):
    """(error, seconds) for foglamp and FQE, then (true value, seconds) for foglamp and each CQL."""
    table = task.table(episodes, seed=seed)

    def ours(verb, *arguments):
        return verb(fl.read_logs(table, roles=task.roles), *arguments, horizon=task.horizon)

    errors = []
    for rule in rules:
        found = (
            timed(lambda rule: ours(fl.evaluate, rule).reward.value, rule),
            timed(fitted_q, task, table, rule, seed),
        )
        errors.append([(abs(value - earns(task, rule)), seconds) for value, seconds in found])
    learned = [timed(lambda: ours(fl.learn).policy)]
    learned += [timed(conservative_q, task, table, each, seed) for each in CONSERVATISMS]
    values = [(earns(task, policy), seconds) for policy, seconds in learned]
    return np.vstack([np.mean(errors, axis=0), values])


def on_clinic(task, episodes, seed):
    def by_marker(now):
        return np.where(now["marker_a"] > 0, "treat", "wait")

    found = contest(task, episodes, [fl.always("treat"), by_marker], seed)
    found[2:, 0] = CLINIC_OPTIMUM - found[2:, 0]
    return found


def on_family(seed):
    """Errors and regrets are in deviations of a logged episode's total. A regret is from the best
    of the contestants and of a policy that foglamp learns from far more, unconfounded, episodes."""
    task = random_problem(seed)

    def on_proxy(now):
        return (now["proxy_0"] == "p" if task.categorical else now["proxy_0"] > 0.3).astype(int)

    found = contest(task, EPISODES, [on_proxy], seed)
    plenty = replace(task, confounding=0.0).logs(min(300_000 // task.horizon, 50_000), seed=seed)
    reference = earns(task, fl.learn(plenty, horizon=task.horizon).policy)
    found[2:, 0] = max(reference, *found[2:, 0]) - found[2:, 0]
    logs = task.logs(EPISODES, seed=seed)
    found[:, 0] /= logs.by_episode(logs.outcomes[:, 0]).std()
    proxies = "useless" if not task.proxy_signal else "faint" if task.proxy_signal < 1 else "sharp"
    confounded = "Confounded" if task.confounding else "Not confounded"
    return ["All", confounded, f"Proxies: {proxies}"], found


def print_tables(groups):
    """Each group is data sets × contestants × (error or regret, seconds)."""
    peers = [f"CQL, α = {each:g}" for each in CONSERVATISMS]
    for what, names, own in (("Error", ["FQE"], slice(2)), ("Regret", peers, slice(2, None))):
        header(what, "Runs", "foglamp", *names, "The peer wins", "Seconds, ours and the peer's")
        for title, found in groups.items():
            scores, seconds = np.transpose(found)[:, own]
            wins = (scores[1:] < scores[0]).sum(axis=1).max()
            times = f"{seconds[0].mean():.2f}, {seconds[1:].mean():.1f}"
            row(title, len(found), *(mean_and_error(each, 3) for each in scores), wins, times)


def clinic():
    tasks = {"confounded": Clinic(), "at random": Clinic(treat_chances=(0.5, 0.5, 0.5))}
    return {
        f"Clinic, {logger}, {episodes:,}": over_seeds(partial(on_clinic, task, episodes), DATA_SETS)
        for logger, task in tasks.items()
        for episodes in (2000, 20_000)
    }


def families():
    runs = over_seeds(on_family, PROBLEMS)
    names = sorted({name for slices, _ in runs for name in slices})
    return {name: [found for slices, found in runs if name in slices] for name in names}


if __name__ == "__main__":
    for part in sys.argv[1:] or ("clinic", "families"):
        print_tables(globals()[part]())
