"""What the benchmarks share: fresh seeds, a pool of workers, and a table to print."""

import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

FIRST_SEED = 10_000
"""The defaults were developed on seeds below 1,000, and are reported on seeds from here up."""


def over_seeds(job, count):
    """`job(seed)` for `count` seeds, on every core, with one BLAS thread each."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(job, range(FIRST_SEED, FIRST_SEED + count)))


def in_own_processes(job, inputs):
    """`job(each)` in a new process that has one core to itself, as many at a time as there are."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    context, cores = get_context("spawn"), os.sched_getaffinity(0)
    with context.Manager() as manager:
        free = manager.Queue()
        for core in cores:
            free.put(core)
        with ProcessPoolExecutor(len(cores), context, max_tasks_per_child=1) as pool:
            return list(pool.map(partial(_pinned, job, free), inputs))


def _pinned(job, free, each):
    core = free.get()
    os.sched_setaffinity(0, {core})
    try:
        return job(each)
    finally:
        free.put(core)


def score(make, act, episodes):
    """The mean return and cost on reset seeds from 0, with the episodes side by side."""
    envs = [make() for _ in range(episodes)]
    seen = [env.reset(seed=seed)[0] for seed, env in enumerate(envs)]
    totals, running = np.zeros(2), set(range(episodes))
    while running:
        actions = act(np.array(seen))
        for i in list(running):
            seen[i], reward, terminated, truncated, info = envs[i].step(actions[i])
            totals += reward, info.get("cost", 0)
            if terminated or truncated:
                running.remove(i)
    return totals / episodes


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


def print_coverage(problems):
    """Each problem is a list of (slices, (identified, covered, error over width))."""
    by_slice = defaultdict(list)
    for slices, run in (each for problem in problems for each in problem):
        for name in slices:
            by_slice[name].append(run)
    header("Slice", "Intervals", "Identified", "Coverage of those", "Width over need")
    for name, found in sorted(by_slice.items()):
        identified, covered, error = np.transpose(found)
        kept = identified > 0
        if not kept.any():
            row(name, len(found), "0%", "", "")
            continue
        # An exact normal interval's median error is 0.6745 / (2 × 1.96) of its width.
        excess = 0.6745 / 3.92 / np.median(error[kept])
        row(name, len(found), f"{kept.mean():.0%}", f"{covered[kept].mean():.1%}", f"{excess:.1f}")
