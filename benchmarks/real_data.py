"""The catheter comparison and the opioid log.

    python benchmarks/real_data.py FOLDER

FOLDER holds rhc.csv and opioid_weekly.csv, each with a .toml of roles beside it.
"""

import sys
from pathlib import Path

from common import header, row

import foglamp as fl


def read(name):
    path = Path(sys.argv[1], name)
    return fl.read_logs(path.with_suffix(".csv"), roles=path.with_suffix(".toml"))


if __name__ == "__main__":
    catheter, opioid = read("rhc"), read("opioid_weekly")
    header("Fit", "Catheter minus none, in days survived of 30")
    for options in ({}, {"kernel": "linear"}, {"kernel": "linear", "regularize": False}):
        difference = fl.fit(catheter, **options).compare(fl.always("RHC"), fl.always("No RHC"))
        row(options or "default", difference.reward)
    print(f"\n{catheter}\n{fl.learn(catheter)}")
    learned = fl.learn(opioid, budgets={"missed_days": 30}, after_termination={"missed_days": 7})
    print(f"\n{opioid}\n{learned}")
