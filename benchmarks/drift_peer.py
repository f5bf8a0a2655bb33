"""Time and error on Drift beside a peer, on the same data sets in one process.

    python benchmarks/drift_peer.py MODULE:FUNCTION

The function is given the logs as a dict of columns, and returns the target policy's value.
"""

import sys
from dataclasses import asdict
from pkgutil import resolve_name
from time import perf_counter

import numpy as np
from common import FIRST_SEED, header, mean_and_error, row

import foglamp as fl
from foglamp.tasks.drift import Drift

DATA_SETS = 20


def ours(table):
    return fl.evaluate(fl.read_logs(table, **asdict(Drift.roles)), Drift.target).reward.value


def timed(estimator, table):
    start = perf_counter()
    value = estimator(table)
    return perf_counter() - start, abs(value - 1.8314)


if __name__ == "__main__":
    estimators = (ours, resolve_name(sys.argv[1]))
    for estimator in estimators:
        estimator(Drift().table(256, seed=0))
    header("Episodes", "foglamp", "Peer", "Ratio", "foglamp's error", "Peer's error")
    for episodes in (256, 1024, 4096):
        tables = [Drift().table(episodes, seed=FIRST_SEED + i) for i in range(DATA_SETS)]
        runs = np.array([[timed(each, table) for table in tables] for each in estimators])
        own, peer = np.median(runs[..., 0], axis=1)
        errors = (mean_and_error(each, 3) for each in runs[..., 1])
        row(f"{episodes:,}", f"{own:.3f} s", f"{peer:.2f} s", f"{peer / own:.0f}", *errors)
