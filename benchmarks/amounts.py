"""How often 95% intervals hold the truth for continuous actions, on random curved systems."""

import numpy as np
from common import over_seeds, print_coverage

import foglamp as fl

PROBLEMS, ROWS = 36, 6000


def play(seed, policy, episodes, rng):
    """Two states, of which the second is hidden in every other problem. The action saturates, and
    the cost has a threshold."""
    laws = np.random.default_rng(seed)
    drift, (push, liked, feared) = laws.normal(size=(2, 2)), laws.normal(size=(3, 2))
    drift *= laws.uniform(0.5, 0.9) / np.linalg.norm(drift, 2)
    x, rows = rng.normal(size=(episodes, 2)), []
    for step in range(horizon(seed)):
        seen = rng.normal(x, 0.2) * [1, seed % 2]
        u = (policy({"y0": seen[:, 0], "y1": seen[:, 1]}) + np.zeros(episodes)).clip(-3, 3)
        reward = rng.normal(np.sin(u) * (x @ liked) - np.abs(x[:, 0]), 0.3)
        cost = rng.random(episodes) < 0.02 + 0.5 * (u + x @ feared / 2 > 1)
        rows.append([np.arange(episodes), np.full(episodes, step), *seen.T, u, reward, cost])
        x = rng.normal(x @ drift.T + np.outer(np.tanh(u), push / 2), 0.4)
    return dict(zip(["episode", "step", "y0", "y1", "u", "r", "c"], np.hstack(rows), strict=True))


def horizon(seed):
    return (1, 5, 20)[seed % 3]


POLICIES = {
    "A constant": lambda now: 0.3,
    "A gain": lambda now: (0.8 * now["y0"]).clip(-3, 3),
    "A switch": lambda now: np.where(now["y0"] > 0, 0.8, -0.5),
}


def runs(seed):
    rng, found = np.random.default_rng([seed, 1]), []
    table = play(seed, lambda now: rng.normal(0.4 * now["y0"], 0.8), ROWS // horizon(seed), rng)
    roles = {"episode": "episode", "time": "step", "action": "u", "reward": "r", "costs": "c"}
    model = fl.fit(fl.read_logs(table, covariates=["y0", "y1"], action_bounds=(-3, 3), **roles))
    for title, policy in POLICIES.items():
        estimate, real = model.evaluate(policy), play(seed, policy, 100_000, rng)
        for name, interval in (("r", estimate.reward), ("c", estimate.costs["c"])):
            slices = ["All", title, f"Horizon {horizon(seed)}"]
            found.append((slices, interval, real[name].sum() / 100_000))
    return found


if __name__ == "__main__":
    print_coverage(over_seeds(runs, PROBLEMS))
