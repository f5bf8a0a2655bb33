"""What the benchmarks share: fresh seeds, a pool of workers, and a table to print."""

import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import numpy as np

FIRST_SEED = 10_000
"""The defaults were developed on seeds below 1,000, and are reported on seeds from here up."""


def over_seeds(job, count):
    """`job(seed)` for `count` seeds, on every core, with one BLAS thread each."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("spawn")) as pool:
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


def run_command(command, folder):
    """A whole process's seconds and peak megabytes. What it prints goes to the file "printed"."""
    arguments = [sys.executable, "-m", "foglamp", *command.split()]
    began = perf_counter()
    with Path(folder, "printed").open("w") as printed:
        process = subprocess.Popen(arguments, cwd=folder, stdin=subprocess.DEVNULL, stdout=printed)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(f"foglamp {command} failed")
    return perf_counter() - began, usage.ru_maxrss / 1024  # Linux counts kilobytes.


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


def width_over_need(pairs):
    """For (interval, truth) pairs. An exact interval's median error is 0.172 of its width."""
    errors = [abs(each.value - truth) / (each.high - each.low or np.inf) for each, truth in pairs]
    return 0.6745 / 3.92 / np.median(errors)


def print_coverage(problems):
    """Each problem is a list of (slices, interval, truth)."""
    by_slice = defaultdict(list)
    for slices, *pair in (each for problem in problems for each in problem):
        for name in slices:
            by_slice[name].append(pair)
    header("Slice", "Intervals", "Coverage", "Width over need")
    for name, pairs in sorted(by_slice.items()):
        covered = np.mean([covers(*pair) for pair in pairs])
        row(name, len(pairs), f"{covered:.1%}", f"{width_over_need(pairs):.1f}")
