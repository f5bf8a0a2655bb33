"""What the benchmarks share: fresh seeds, a pool of workers, and a table to print."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

FIRST_SEED = 10_000
"""The defaults were developed on seeds below 1,000, and are reported on seeds from here up."""


def over_seeds(job, count):
    """`job(seed)` for `count` seeds, on every core, with one BLAS thread each."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(job, range(FIRST_SEED, FIRST_SEED + count)))


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def mean_and_error(values, digits):
    """The mean, ± its standard error."""
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"


def covers(interval, truth):
    return interval.low <= truth <= interval.high
