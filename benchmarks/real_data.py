"""The catheter comparison, the opioid log and the cascaded tanks.

    python benchmarks/real_data.py FOLDER

FOLDER holds rhc.csv and opioid_weekly.csv, each with a .toml of roles beside it, and
cascaded_tanks.csv.
"""

import sys
from pathlib import Path

import numpy as np
from common import header, over_seeds, row

import foglamp as fl


def read(name):
    path = Path(sys.argv[1], name)
    return fl.read_logs(path.with_suffix(".csv"), roles=path.with_suffix(".toml"))


def tanks(seed):
    """Fitted on the estimation record. Ten outputs of the validation record start the filter."""
    path = Path(sys.argv[1], "cascaded_tanks.csv")
    u, plan, y, came = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4), unpack=True)
    table = {"time": np.arange(len(u)), "u": u, "y": y}
    logs = fl.read_logs(table, time="time", action="u", covariates="y", action_bounds=(0, 10))
    forecast = fl.fit(logs, seed=seed).forecast({"y": came[:10], "u": plan[:9]}, plan[9:-1])
    band, came = forecast.observations["y"], came[10:]
    covered = (band.low <= came) & (came <= band.high)
    return np.sqrt(np.mean((band.value - came) ** 2)), covered.mean(), np.mean(band.high - band.low)


if __name__ == "__main__":
    header("Tanks", "Mean", "Least", "Most")
    names = "Free-run RMSE", "Coverage of the 95% band", "Its width"
    for name, values in zip(names, np.transpose(over_seeds(tanks, 6)), strict=True):
        row(name, *(f"{summary(values):.3f}" for summary in (np.mean, np.min, np.max)))
    catheter, opioid = read("rhc"), read("opioid_weekly")
    header("Fit", "Catheter minus none, in days survived of 30")
    for options in ({}, {"kernel": "linear"}, {"kernel": "linear", "regularize": False}):
        difference = fl.fit(catheter, **options).compare(fl.always("RHC"), fl.always("No RHC"))
        row(options or "default", difference.reward)
    print(f"\n{catheter}\n{fl.learn(catheter)}")
    learned = fl.learn(opioid, budgets={"missed_days": 30}, after_termination={"missed_days": 7})
    print(f"\n{opioid}\n{learned}")
