"""Wall time and peak memory of whole commands on Clinic files that are read in shards.

    python benchmarks/streaming.py [MILLIONS_OF_ROWS.csv|.parquet ...]

It needs about 200 bytes of temporary disk space a row.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import FIRST_SEED, header, row, run_command

WRITE = """
import sys, duckdb, pandas
from pathlib import Path
from foglamp.cli.demo import write_clinic
from foglamp.tasks.clinic import Clinic
millions, kind, seed = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
write_clinic(Path(), 1, seed)
for part in range(millions):
    visits = pandas.DataFrame(Clinic().table(125_000, seed=seed + part)).round(4)
    visits["episode"] += 125_000 * part
    duckdb.sql(f"COPY visits TO 'part{part}.{kind}'")
"""

if __name__ == "__main__":
    header("Rows", "Format", "Command", "Seconds", "Peak MB", "Wellbeing", "Harm")
    for job in sys.argv[1:] or ["5.csv", "50.csv", "5.parquet"]:
        millions, kind = job.split(".")
        with TemporaryDirectory() as folder:
            write = [sys.executable, "-c", WRITE, millions, kind, str(FIRST_SEED)]
            subprocess.run(write, cwd=folder, check=True)
            commands = ["evaluate --policy always:treat", "learn --budget harm=0.6"]
            for command in commands[: 1 + (job == "5.csv")]:
                logs = f"part*.{kind} --roles roles.toml"
                seconds, megabytes = run_command(f"{command} {logs} --json", folder)
                found = json.loads(Path(folder, "printed").read_text())["estimate"]
                totals = (found["reward"], found["costs"]["harm"])
                shown = ("{value:.3f} [{low:.3f}, {high:.3f}]".format(**each) for each in totals)
                row(
                    f"{millions} million",
                    kind,
                    command,
                    f"{seconds:.0f}",
                    f"{megabytes:,.0f}",
                    *shown,
                )
