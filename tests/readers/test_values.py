import numpy as np
import pytest

from foglamp.errors import LogsError
from foglamp.readers.read import read_logs


def read(role, cells, **options):
    """Logs of one-step episodes, in the order given, whose column x has the role."""
    rows = range(len(cells))
    table = {"id": list(rows), "a": [0 for _ in rows], "r": list(rows), "x": cells}
    return read_logs(table, **{"episode": "id", "action": "a", "reward": "r", role: "x"}, **options)


@pytest.mark.parametrize(
    ("cells", "labels", "indices"),
    [
        ([10.0, 2.0, -1.0], (-1, 2, 10), [2, 1, 0]),
        (["1.0", "1", "02"], (1, 2), [0, 0, 1]),
        (np.float32([0.1, 2]), (0.1, 2.0), [0, 1]),
        (["TRUE", "false"], (False, True), [1, 0]),
        ([" Wait", "wait", "wait ", "None"], ("None", "wait"), [1, 1, 1, 0]),
        (["Na", "K"], ("K", "Na"), [1, 0]),
        ([0, "stop"], ("0", "stop"), [0, 1]),
    ],
)
def test_actions_keep_the_users_labels(cells, labels, indices):
    logs = read("action", cells)
    assert repr(logs.actions) == repr(labels)
    assert logs.action.tolist() == indices


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "NA", "n/a", "null", "None", "-", None, "−2"], [1, *[np.nan] * 7, -2]),
        (["True", "false", ""], [1, 0, np.nan]),
        (["true", "false", "unsure"], ["true", "false", "unsure"]),
        (["None", "mild", "NA", "-"], ["None", "mild", None, "-"]),
        (["18_25", "26_40"], ["18_25", "26_40"]),
        (["A", "B", "1"], ["A", "B", "1"]),
    ],
)
def test_observations_are_numbers_or_categories(cells, values):
    np.testing.assert_equal(read("covariates", cells).columns["x"].values().tolist(), values)


def test_numbers_can_be_declared_categories():
    column = read("covariates", ["1", "2", "3+", ""], categorical="x").columns["x"]
    assert (column.labels, column.data.tolist()) == (("1", "2", "3+"), [0, 1, 2, -1])


@pytest.mark.parametrize("cells", [["Yes", "no"], [1.0, 0.0], ["T", "F"], ["x", None]])
def test_spellings_of_terminated(cells):
    assert read("terminated", cells).terminated.tolist() == [True, False]


@pytest.mark.parametrize(
    ("role", "cells", "message"),
    [
        ("reward", [1, np.nan, 2], "row 1 .*an empty cell leaves the reward unknown"),
        ("costs", ["1", "low", "2"], "row 1 .*'low' is not a number"),
        ("costs", [1, -np.inf], "row 1 .*is infinite"),
        ("action", ["a", "N/A"], "row 1 .*'N/A' leaves the action unknown"),
        ("action", [1, np.inf], "row 1 .*is infinite"),
        ("action", np.linspace(0, 1, 30), "continuous: give its range"),
        ("action", [f"drug {i}" for i in range(65)], "The limit is 64"),
        ("episode", ["a", None], "row 1 .*leaves the episode unknown"),
        ("proxies", [0, 1, "oops"], r"row 2 .*'oops' is not a number.*categorical=\['x'\]"),
        ("proxies", [*range(30), *["<0.1"] * 50], "row 30 .*is not a number"),
        ("proxies", [f"{i}kg" for i in range(20)], "numbers with units"),
        ("proxies", ["1,234.5", "2,000.1"], "numbers with units or separators"),
        ("proxies", [f"P{i}" for i in range(50)], "like an identifier"),
        ("proxies", [f"c{i}" for i in range(201)] * 2, "201 categories.*the limit is 200"),
        ("terminated", [0, 2], "row 1 .*neither true nor false"),
        ("terminated", [0, None], "row 1 .*neither true nor false"),
        ("weight", [1, -1], "row 1 .*is negative"),
        ("weight", [0, 0], "every weight is zero"),
    ],
)
def test_bad_cells_are_explained(role, cells, message):
    with pytest.raises(LogsError, match=message):
        read(role, cells)
