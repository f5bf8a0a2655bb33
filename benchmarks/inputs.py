"""Files to time foglamp on. Each is written as logs.csv and roles.toml, with a rule in rules.py."""

import csv
import json
from functools import partial

import numpy as np
from common import FIRST_SEED

from foglamp.cli.demo import write_clinic

RULES = """
import numpy as np
def by_marker(now):
    return np.where(now["marker_a"] > 0.3, "treat", "wait")
def by_step(now):
    return np.where(now["marker_a"] > now.step / 8 - 0.5, "treat", "wait")
def by_history(history):
    return np.where(history.observations["marker_a"].mean(axis=1) > 0.3, "treat", "wait")
"""


def clinic(rows, folder):
    write_clinic(folder, rows // 8, FIRST_SEED)[0].rename(folder / "logs.csv")


def ward(folder, rows=40_000, columns=10, actions=4, horizon=20, texts=1, labels=10):
    """A hidden state sways the action and the reward. Treating helps where `x0` is above 0."""
    rng = np.random.default_rng(FIRST_SEED)
    patient, step = np.divmod(np.arange(rows), horizon)
    hidden = rng.integers(2, size=rows // 5).repeat(5)
    table = {f"x{i}": rng.normal(size=rows) for i in range(columns)}
    for i in range(texts):
        table[f"site{i}"] = np.char.add("Ward no. ", rng.integers(labels, size=rows).astype(str))
    roles = {"covariates": list(table), "proxies": ["marker_a"], "instruments": ["intake"]}
    roles |= {"episode": "patient", "time": "day", "action": "treatment"}
    roles |= {"reward": "wellbeing", "costs": ["harm"]}
    action = np.where(rng.random(rows) < 0.3, hidden, rng.integers(actions, size=rows))
    names = np.array(["wait", "treat", *(f"drug {i}" for i in range(2, actions))])
    table |= {
        "patient": np.char.add("P-", patient.astype(str)),
        "day": (np.datetime64("2026-01-01") + patient % 300 + step).astype(str),
        "treatment": names[action],
        "marker_a": rng.normal(hidden, 0.5),
        "intake": rng.normal(hidden, 0.5),
        "wellbeing": rng.normal((action == 1) * table["x0"] - hidden, 0.5),
        "harm": rng.binomial(1, np.where(action == 1, 0.3, 0.02)),
    }
    cells = [
        (each.round(4) if each.dtype.kind == "f" else each).tolist() for each in table.values()
    ]
    with (folder / "logs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(table), *zip(*cells, strict=True)])
    (folder / "roles.toml").write_text(
        "".join(f"{k} = {json.dumps(v)}\n" for k, v in roles.items())
    )


INPUTS = {
    "small": partial(clinic, 10_000),
    "large": partial(clinic, 1_000_000),
    "usual": ward,
    "wide": partial(ward, columns=100),
    "actions": partial(ward, actions=40),
    "long": partial(ward, horizon=200),
    "text": partial(ward, texts=4, labels=40),
}


def write(name, folder):
    folder.mkdir(exist_ok=True)
    INPUTS[name](folder)
    (folder / "rules.py").write_text(RULES)
