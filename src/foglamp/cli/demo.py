"""The demo: the main job on simulated logs, where the truth is known."""

import csv
import json
import shlex
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import foglamp as fl
from foglamp.bridge.blueprint import Settings
from foglamp.learning.study import Study
from foglamp.logs.episodes import Logs
from foglamp.tasks.clinic import Clinic

_BUDGET = 0.6


def run_demo(folder: Path, episodes: int, seed: int) -> str:
    clinic = Clinic()
    visits, roles_file = write_clinic(folder, episodes, seed)
    saved = folder / "policy.npz"
    logs = fl.read_logs(visits, roles=roles_file)
    budgets = {"harm": _BUDGET}
    result = fl.learn(logs, budgets=budgets, seed=seed)
    result.policy.save(saved)
    naive = learn_naively(logs.sample, budgets, seed)
    doctors = fl.evaluate(logs, fl.logged(), seed=seed)

    ours, theirs = (
        clinic.value(r.policy, episodes=100_000, seed=seed + 1) for r in (result, naive)
    )
    hoped = {"wellbeing": naive.estimate.reward.value, "harm": naive.estimate.costs["harm"].value}
    rows = [
        ("", "wellbeing", "harm", "verdict"),
        _estimated("The doctors, as logged", doctors, ""),
        ("foglamp's policy", "", "", ""),
        _estimated("  estimated on held-out logs", result.estimate, result.verdict or ""),
        _plain("  the simulator's truth", ours),
        ("Ignoring the confounding", "", "", ""),
        _plain("  estimated on held-out logs", hoped),
        _plain("  the simulator's truth", theirs),
    ]
    table = "\n".join("{:<30}{:<26}{:<26}{}".format(*row).rstrip() for row in rows)
    again = ["foglamp", "learn", visits, "--roles", roles_file, "--budget", f"harm={_BUDGET}"]
    return f"""\
A clinic logged {episodes:,} patients for {clinic.horizon} visits each.
Its doctors saw how sick each was, and treated the sickest, but nobody wrote that down.
The logs hold only two noisy markers.

The job: the most wellbeing, with expected harm of at most {_BUDGET} a patient.

{table}

Brackets are 95% intervals. "Ignoring the confounding" is the same method with every
observation as a covariate. The doctors are over the budget. The best possible policy
within it earns 2.80.

To do the same on your own file, copy {roles_file}, name your columns in it, and adapt:

  {shlex.join(map(str, [*again, "--out", saved]))}"""


def learn_naively(logs: Logs, budgets: dict[str, float], seed: int) -> fl.Result:
    """The same method, with every observation as a covariate."""
    roles = replace(logs.roles, covariates=logs.roles.observations, proxies=(), instruments=())
    return Study(
        logs=replace(logs, roles=roles),
        fit=partial(fl.BridgeModel.of, settings=Settings(seed=seed)),
        budgets=budgets,
        totals={},
        uses=logs.roles.observed,
        seed=seed,
    ).learn()


def _estimated(title: str, estimate: fl.Estimate, verdict: str) -> tuple[str, str, str, str]:
    return title, str(estimate.reward), str(estimate.costs["harm"]), verdict


def _plain(title: str, totals: dict[str, float]) -> tuple[str, str, str, str]:
    return title, f"{totals['wellbeing']:.2f}", f"{totals['harm']:.3f}", ""


def write_clinic(folder: Path, episodes: int, seed: int) -> tuple[Path, Path]:
    """Write simulated logs and their roles, and return the two files."""
    table = Clinic().table(episodes, seed=seed)
    columns = [(c.round(4) if c.dtype.kind == "f" else c).tolist() for c in table.values()]
    named = {role: names for role, names in asdict(Clinic.roles).items() if names}
    visits, roles = folder / "clinic.csv", folder / "roles.toml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with visits.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(table), *zip(*columns, strict=True)])
        roles.write_text("".join(f"{role} = {json.dumps(it)}\n" for role, it in named.items()))
    except OSError as error:
        raise fl.FoglampError(f"Cannot write to {folder}: {error.strerror}.") from None
    return visits, roles
