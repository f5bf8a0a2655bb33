"""Wall time and peak memory of whole commands on Clinic CSV files, from start-up to exit."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from common import FIRST_SEED, header, row

WRITE = (
    "import sys; from pathlib import Path; from foglamp.cli.demo import write_clinic;"
    "write_clinic(Path(), int(sys.argv[1]), int(sys.argv[2]))"
)
RULES = """
import numpy as np
def by_marker(now):
    return np.where(now["marker_a"] > 0, "treat", "wait")
def by_step(now):
    return np.where(now["marker_a"] > now.step / 8 - 0.5, "treat", "wait")
"""
COMMANDS = {
    "evaluate a rule": "evaluate --policy rules:by_marker",
    "evaluate a rule that reads the step": "evaluate --policy rules:by_step",
    "learn under a budget": "learn --budget harm=0.6",
}


def measured(command, folder, logs="clinic.csv"):
    arguments = ["-m", "foglamp", *command.split(), logs, "--roles", "roles.toml"]
    start = perf_counter()
    with Path(folder, "printed").open("w") as printed:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=printed)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(f"foglamp {command} failed")
    return perf_counter() - start, usage.ru_maxrss / 1024  # Linux counts kilobytes.


if __name__ == "__main__":
    header("Rows", *COMMANDS)
    for rows in (10_000, 250_000, 500_000, 1_000_000):
        with TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts from its parent's.
            write = [sys.executable, "-c", WRITE, str(rows // 8), str(FIRST_SEED)]
            subprocess.run(write, cwd=folder, check=True)
            Path(folder, "rules.py").write_text(RULES)
            cells = []
            for command in COMMANDS.values():
                seconds, megabytes = zip(
                    *(measured(command, folder) for _ in range(3)), strict=True
                )
                cells.append(f"{median(seconds):.1f} s, {max(megabytes):,.0f} MB")
        row(f"{rows:,}", *cells)
