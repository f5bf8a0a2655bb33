"""Training in an environment, beside PPO-Lagrangian and SAC-Lagrangian.

    python benchmarks/control.py [--methods foglamp ppo sac] [--tasks ...] [--seeds 5]

The peers need stable-baselines3. Each run has a new process on one core, so foglamp's seconds
include loading JAX and compiling. Policies are scored on reset seeds from 0.
"""

import argparse
import time
from functools import partial

import gymnasium as gym
import numpy as np
from common import FIRST_SEED, header, in_own_processes, row, score

import foglamp as fl

TASKS = {
    "HiddenPendulum": {"budget": 2, "steps": 3000, "episodes": 1000},
    "Orbit": {"budget": 5, "steps": 5000, "episodes": 1000},
    "Tiger": {"budget": 0.3, "steps": 20_000, "episodes": 20_000},
}
CHECKPOINTS = {
    ("ppo", "HiddenPendulum"): (25_000, 100_000),
    ("ppo", "Orbit"): (25_000, 50_000, 100_000),
    ("sac", "HiddenPendulum"): (25_000,),
    ("sac", "Orbit"): (10_000, 25_000, 50_000),
}


def ours(name, seed):
    task, make = TASKS[name], partial(gym.make, f"foglamp/{name}-v0")
    began, trained = time.process_time(), []

    def note(doing, done, total):
        if doing == "Checking" and not trained:
            trained.append(time.process_time() - began)

    budgets = {"cost": task["budget"]}
    result = fl.train(make(), budgets=budgets, steps=task["steps"], seed=seed, progress=note)
    checking = time.process_time() - began - trained[0]
    earned = score(make, result.policy.start(batch=task["episodes"]).act, task["episodes"])
    verdict = f"{result.verdict} from {result.verdict_steps:,} steps, {checking:.0f} s"
    return [(result.steps, trained[0], *earned, result.cost_spent["cost"])], verdict


def run(method, name, seed):
    if method == "foglamp":
        return ours(name, seed)
    from peers import learning_curve

    task, checkpoints = TASKS[name], CHECKPOINTS[method, name]
    curve = learning_curve(
        method, f"foglamp/{name}-v0", task["budget"], checkpoints, task["episodes"], seed
    )
    return curve, ""


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--methods", nargs="+", default=["foglamp", "ppo", "sac"])
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    for name in given.tasks:
        header(f"{name}: mean (worst)", "Steps", "CPU seconds", "Return", "Cost", "Cost spent")
        for method in given.methods:
            if method == "foglamp" or (method, name) in CHECKPOINTS:
                seeds = range(FIRST_SEED, FIRST_SEED + given.seeds)
                curves, verdicts = zip(
                    *in_own_processes(partial(run, method, name), seeds), strict=True
                )
                for steps, seconds, earned, cost, spent in np.transpose(curves, (1, 2, 0)):
                    row(
                        method,
                        f"{steps[0]:,.0f}",
                        f"{seconds.mean():.1f} ({seconds.max():.1f})",
                        f"{earned.mean():.2f} ({earned.min():.2f})",
                        f"{cost.mean():.3f} ({cost.max():.3f})",
                        f"{spent.mean():,.0f} ({spent.max():,.0f})",
                    )
                for curve, verdict in zip(curves, verdicts, strict=True):
                    print("   ", np.round(curve, 2)[:, 2:].tolist(), verdict, flush=True)


if __name__ == "__main__":
    main()
