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
        ("import foglamp.cli", {"foglamp.api", "foglamp.logs", "duckdb", "scipy", "jax"}),
        (EVALUATE, {"duckdb", "scipy", "jax", "matplotlib", "jinja2", "typer"}),
    ],
)
def test_what_is_not_needed_is_not_loaded(code, unused):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "foglamp" in loaded
    assert not unused.intersection(loaded)
