"""The time and peak memory of every public call and subcommand.

    python benchmarks/speed.py [commands] [calls] [others] [inner] [INPUT ...]

Commands run alone, on all the cores. Calls on logs get one core, beside the other inputs'. It needs
Linux, for the memory.
"""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat

import calls
import inputs
import numpy as np
from common import FIRST_SEED, header, in_own_processes, row, run_command

LOGS = "logs.csv --roles roles.toml"
ON_LOGS = {
    "inspect": f"inspect {LOGS}",
    "evaluate": f"evaluate {LOGS} --policy rules:by_marker",
    "learn": f"learn {LOGS} --budget harm=0.075/step --out policy.npz",
    "act": "act policy.npz",
}
OTHERS = ["--help", "learn --help", "demo", "train foglamp/Orbit-v0 --budget cost=5"]


def cell(seconds, megabytes):
    time = f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:.3g} s"
    return f"{time}, {megabytes:,.0f} MB"


def timed_command(command, folder):
    """The median of five runs if it is quick."""
    runs = [run_command(command, folder)]
    runs += [run_command(command, folder) for _ in range(4 * (runs[0][0] < 2))]
    return cell(*map(median, zip(*runs, strict=True)))


def apart(job, *arguments):
    """In a new process, so that nothing else counts toward its memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def timed_calls(script, folder):
    """`script` yields a name and a call, and is sent what that returns."""
    cells, found = {}, None
    sys.path.insert(0, str(folder))
    steps = script()
    with chdir(folder):
        while step := steps.send(found):
            name, call, *times = step
            Path("/proc/self/clear_refs").write_text("5")  # It resets the peak.
            began = perf_counter()
            found = call()
            seconds = (perf_counter() - began) / (times[0] if times else 1)
            peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
            cells[name] = cell(seconds, int(peak) / 1024)
    return cells


def inner_loop(folder):
    """The pass that makes features and sums their moments, over its matrix products alone."""
    import foglamp as fl
    from foglamp.bridge.instruments import fit_row_features
    from foglamp.bridge.stage_one import FOLDS, fold_moments
    from foglamp.kernels.moments import CHUNK, chunks

    logs = fl.read_logs(folder / "logs.csv", roles=folder / "roles.toml")
    rng = np.random.default_rng(FIRST_SEED)
    features, fold = fit_row_features(logs, "gaussian", rng), np.arange(logs.episodes) % FOLDS
    width = len(fold_moments(logs, features, fold)[0].gram)
    # Each product in the loop is of two widths, with the rows as its third side.
    groups = vars(features).values()
    shapes = [each.trend.T.shape for each in groups if each.trend is not None]
    for gaussian in filter(None, (each.gaussian for each in groups)):
        shapes += [gaussian.landmarks.shape, gaussian.basis.T.shape]
    factors, block = [rng.normal(size=shape) for shape in shapes], rng.normal(size=(width, CHUNK))

    def products():
        for part in chunks(len(logs)):
            own = block[:, : part.stop - part.start]
            np.matmul(own, own.T)
            for left in factors:
                np.matmul(left, own[: left.shape[1]])

    loop, bare = (
        min(repeat(job, number=1, repeat=3))
        for job in (lambda: fold_moments(logs, features, fold), products)
    )
    return f"{loop / bare:.1f}"


def table(title, columns):
    header(title, *columns)
    for name in next(iter(columns.values())):
        row(name, *(each.get(name, "") for each in columns.values()))


def main(root):
    parts = {"commands", "calls", "others", "inner"}
    parts = parts.intersection(sys.argv) or parts
    names = [name for name in inputs.INPUTS if name in sys.argv] or inputs.INPUTS
    folders = {name: root / name for name in names if parts != {"others"}}
    for name, folder in folders.items():
        apart(inputs.write, name, folder)
    if "commands" in parts:
        times = {
            name: {f"`{verb}`": timed_command(line, folder) for verb, line in ON_LOGS.items()}
            for name, folder in folders.items()
        }
        table("Command", times)
    if "others" in parts:
        times = {f"`foglamp {command}`": timed_command(command, root) for command in OTHERS}
        for script in (calls.on_amounts, calls.on_environment):
            times |= apart(timed_calls, script, root)
        table("Call or command", {"": times})
    if "inner" in parts:
        table("", {n: {"Loop over products": apart(inner_loop, f)} for n, f in folders.items()})
    if "calls" in parts:
        times = in_own_processes(partial(timed_calls, calls.on_logs), folders.values())
        table("Call", dict(zip(folders, times, strict=True)))


if __name__ == "__main__":
    # An installed package has its bytecode, so the times should not include compiling it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([sys.executable, "-m", "compileall", "-q", Path(calls.fl.__file__).parent])
    with TemporaryDirectory() as folder:
        main(Path(folder))
