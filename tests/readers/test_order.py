import numpy as np
import pandas as pd
import pytest

from foglamp.errors import LogsError
from foglamp.readers.order import sort_rows
from foglamp.readers.read import read_logs


def read(columns, **options):
    """Logs whose reward is the row's position, and whose other columns are named for roles."""
    rows = len(next(iter(columns.values())))
    table = {"action": [0] * rows, "reward": np.arange(rows)} | columns
    return read_logs(table, roles={name: name for name in table}, **options)


def order(columns, **options):
    return read(columns, **options).outcomes[:, 0].tolist()


def test_sort_rows_agrees_with_lexsort():
    keys = np.random.default_rng(0).choice([0, 1, 2, np.nan], (4, 300))
    np.testing.assert_equal(sort_rows(keys, 300), np.lexsort(keys[::-1]))


def test_shuffling_one_step_rows_changes_nothing(assert_same):
    rng = np.random.default_rng(0)
    table = {name: rng.integers(2, size=200) for name in ("a", "r", "rule")}
    table["x"] = rng.choice(["low", "Low", "high", ""], 200)
    shuffle = rng.permutation(200)
    shuffled = {name: column[shuffle] for name, column in table.items()}
    roles = {"action": "a", "reward": "r", "covariates": "x"}
    assert_same(read_logs(shuffled, roles=roles), read_logs(table, roles=roles))


def test_time_alone_is_one_continuing_record():
    logs = read({"time": [0.3, 0.1, 0.2]})
    assert (logs.continuing, logs.episodes, logs.step.tolist()) == (True, 1, [0, 1, 2])
    assert logs.outcomes[:, 0].tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "time",
    [
        ["10", "9", "8"],
        [20260401, 20260331, 20260330],
        ["2026-03-01", "2026-02-01", "2026-01-01"],
        ["2027-01", "2026-12", "2026-11"],
        ["01/04/2026", "31/03/2026", "30/03/2026"],
        ["4/1/26", "3/31/26", "3/30/26"],
        ["01.05.2026", "02.04.2026", "03.03.2026"],
        ["1 April 2026", "Mar 31, 2026", "30-Mar-26"],
        ["3/30/2026 1:00 PM", "3/30/2026 12:00 PM", "3/30/2026 11:00 AM"],
        ["2026-10-25T02:00+01:00", "2026-10-25T02:30+02:00", "2026-10-25 00:00:00 UTC"],
        pd.date_range("2026-03-28", periods=3, tz="Europe/Paris")[::-1],
        np.array([3, 2, 1], "timedelta64[h]"),
    ],
)
def test_spellings_of_time(time):
    assert order({"time": time}) == [2, 1, 0]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet_timestamps(zone, tmp_path):
    time = pd.date_range("2026-03-28", periods=3, tz=zone)[::-1]
    pd.DataFrame({"t": time, "day": time.date, "a": 0, "r": [0, 1, 2]}).to_parquet(
        tmp_path / "t.pq"
    )
    for column in ("t", "day"):
        logs = read_logs(tmp_path / "t.pq", time=column, action="a", reward="r")
        assert logs.outcomes[:, 0].tolist() == [2, 1, 0]


def test_day_first_settles_ambiguous_dates():
    dates = {"time": ["03/04/2026", "04/03/2026"]}
    assert order(dates, day_first=True) == [1, 0]
    assert order(dates, day_first=False) == [0, 1]
    with pytest.raises(LogsError, match=r"'03/04/2026' is ambiguous.*day_first"):
        read(dates)


@pytest.mark.parametrize(
    "time", [[0, 1, 3], [0, 7, 14, 28], ["2026-01-01", "2026-02-01", "2026-03-01", "2026-05-01"]]
)
def test_a_gap_in_a_regular_time_must_be_allowed(time):
    with pytest.raises(LogsError, match=rf"row {len(time) - 1} .*gap between.*allow_gaps"):
        read({"time": time})
    assert read({"time": time}, allow_gaps=True).horizon == len(time)


def test_irregular_visits_are_consecutive_steps():
    assert read({"time": [0, 3, 10, 11, 40]}).step.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"episode": [1, 2, 1]}, r"row 2 .*repeats '1' \(the table, row 0.*time="),
        ({"episode": [1, 1], "time": [5, 5]}, "row 1 .*'5' repeats"),
        ({"time": [5, 5]}, "name their column with episode="),
        ({"episode": ["P1", "p1"], "time": [0, 1]}, "'p1' and 'P1' may be one episode or two"),
        ({"time": [1, 0], "terminated": [0, 1]}, "row 0 .*goes on after it was terminated"),
        ({"time": [0, 1], "weight": [1, 1 + 1e-12]}, "row 1 .*A weight is the same"),
        ({"time": ["", "2026-01-01"]}, "row 0 .*leaves the time unknown"),
        ({"time": ["2026-01-01", "2026-02-30"]}, "row 1 .*is not a date"),
        ({"time": ["2026-01-01T00:00Z", "2026-01-02"]}, "row 1 .*no time zone"),
        ({"time": ["week 1", "week 2"]}, "A time is a number, or a date"),
        ({"episode": np.ones(100_001), "time": np.arange(100_001)}, "the limit is 100,000"),
    ],
)
def test_broken_episodes_are_explained(columns, message):
    with pytest.raises(LogsError, match=message):
        read(columns)


def test_a_label_for_each_episode_is_an_identifier():
    rows = range(80)
    table = {"id": [i // 2 for i in rows], "t": [0, 1] * 40, "a": [0, 1] * 40}
    table |= {"name": [f"P{i // 2}" for i in rows], "ward": [f"W{i // 2 % 35}" for i in rows]}
    roles = {"episode": "id", "time": "t", "action": "a"}
    assert len(read_logs(table, roles=roles, covariates="ward").columns["ward"].labels) == 35
    with pytest.raises(LogsError, match="column 'name': every episode has its own text"):
        read_logs(table, roles=roles, covariates="name")
