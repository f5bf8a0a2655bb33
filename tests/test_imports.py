"""Heavy libraries load only where they are used."""

import subprocess
import sys

import pytest

EVALUATE = (
    "from foglamp.tasks.clinic import Clinic; import foglamp as fl;"
    "repr(fl.evaluate(Clinic().logs(300, seed=0), fl.always('wait')))"
)


@pytest.mark.parametrize(
    ("code", "unused"),
    [
        ("import foglamp.cli", {"numpy", "gymnasium", "duckdb", "scipy", "jax"}),
        (EVALUATE, {"duckdb", "scipy", "jax", "matplotlib", "jinja2", "typer", "gymnasium"}),
    ],
)
def test_what_is_not_needed_is_not_loaded(code, unused):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "foglamp" in loaded
    assert not unused.intersection(loaded)


@pytest.mark.parametrize(
    "imports", ["foglamp, gymnasium", "gymnasium, foglamp", "foglamp.tasks.control, gymnasium"]
)
def test_the_environments_are_registered_once_in_any_order(imports):
    script = f"import {imports}; print(gymnasium.make('foglamp/Tiger-v0').reset()[0])"
    printed = subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True)
    assert printed == "2\n"
