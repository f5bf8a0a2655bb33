"""Time and memory at a usual size, and with ten times the columns, categories, actions or steps."""

import resource
import time

import numpy as np
from common import FIRST_SEED, header, in_own_processes, row

import foglamp as fl

ROWS = 40_000
USUAL = {"columns": 10, "categories": 10, "actions": 4, "horizon": 20}


def logs(columns, categories, actions, horizon):
    """A hidden coin sways the action and the reward, and so does the first column."""
    rng = np.random.default_rng(FIRST_SEED)
    episode, step = np.divmod(np.arange(ROWS), horizon)
    hidden = rng.integers(2, size=ROWS // 5).repeat(5)
    table = {f"x{i}": rng.normal(size=ROWS) for i in range(columns)}
    table["site"] = np.char.add("site ", rng.integers(categories, size=ROWS).astype(str))
    covariates = list(table)
    action = np.where(rng.random(ROWS) < 0.3, hidden, rng.integers(actions, size=ROWS))
    table |= {"episode": episode, "step": step, "action": action}
    table |= {"w": rng.normal(hidden, 0.5), "z": rng.normal(hidden, 0.5)}
    table["reward"] = rng.normal((action == 1) * table["x0"] - hidden, 0.5)
    roles = {"episode": "episode", "time": "step", "action": "action", "reward": "reward"}
    return fl.read_logs(table, covariates=covariates, proxies="w", instruments="z", **roles)


def run(job):
    verb, sizes = job
    began = time.process_time()
    read = logs(**sizes)
    estimate = fl.learn(read).estimate if verb == "learn" else fl.evaluate(read, fl.always(0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{time.process_time() - began:.1f} s, {peak:,.0f} MB", estimate.reward.value / sizes[
        "horizon"
    ]


if __name__ == "__main__":
    header("Size", "Evaluate", "Learn", "Learned reward a step")
    for name in (None, *USUAL):
        sizes = USUAL | ({name: 10 * USUAL[name]} if name else {})
        (evaluating, _), (learning, reward) = in_own_processes(
            run, [("evaluate", sizes), ("learn", sizes)]
        )
        row(f"{sizes[name]} {name}" if name else "Usual", evaluating, learning, f"{reward:.2f}")
