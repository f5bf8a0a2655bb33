import gzip
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from foglamp.errors import LogsError
from foglamp.readers.database import connect
from foglamp.readers.read import read_logs

TABLE = {
    "patient": [10, 9, 10, 9, 2],
    "day": [1, 1, 0, 0, 0],
    "age": [61.5, None, 61.5, 40.0, 33.0],
    "site": ["south", "None", None, "None", "north"],
    "smoker": [True, False, None, False, True],
    "dose": ["wait", "treat", "treat", "wait", "wait"],
    "gain": [0.1, 0.2, 0.3, 0.4, 0.5],
    "harm": [0, 1, 0, 0, 1],
    "left": [True, False, False, False, False],
    "share": [0.1, 2.0, 0.1, 2.0, 0.0],
    "rule": ["TREAT", "wait", "wait", "wait", "treat"],
    "note": ["a", "b", None, "treat", "c"],
}
ONE_STEP = {"action": "dose", "reward": "gain", "costs": "harm", "proxies": "smoker"}
ONE_STEP |= {"covariates": ["age", "site"], "terminated": "left", "weight": "share"}
ROLES = ONE_STEP | {"episode": "patient", "time": "day"}


def test_rows_become_episodes():
    logs = read_logs(TABLE, roles=ROLES)
    assert logs.step.tolist() == [0, 0, 1, 0, 1]
    assert logs.actions == ("treat", "wait")
    assert logs.action.tolist() == [1, 1, 0, 0, 1]
    assert logs.outcomes.tolist() == [[0.5, 1], [0.4, 0], [0.2, 1], [0.3, 0], [0.1, 0]]
    assert logs.terminated.tolist() == [False, False, False, False, True]
    assert logs.weight.tolist() == [0, 2, 2, 0.1, 0.1]
    np.testing.assert_equal(logs.columns["age"].data, [33, 40, np.nan, 61.5, 61.5])
    np.testing.assert_equal(logs.columns["smoker"].data, [1, 0, 0, np.nan, 1])
    assert logs.columns["site"].values().tolist() == ["north", "None", "None", None, "south"]
    assert logs.spare["rule"].tolist() == [0, 1, 1, 1, 0]
    assert logs.spare["note"] == "not every cell of it is one of the actions 'treat', 'wait'"


@pytest.mark.parametrize("roles", [ROLES, ONE_STEP], ids=["episodes", "one step"])
def test_every_source_gives_the_same_logs(roles, tmp_path, assert_same):
    frame = pd.DataFrame(TABLE).sample(frac=1, random_state=1)
    frame.to_csv(tmp_path / "all.csv", index=False)
    frame.to_csv(tmp_path / "all.tsv.gz", index=False, sep="\t")
    frame.to_parquet(tmp_path / "all.parquet", index=False)
    frame[:2].to_csv(tmp_path / "part1.csv", index=False)
    frame[:0].to_csv(tmp_path / "part2.csv", index=False)
    frame[2:].iloc[:, ::-1].to_parquet(tmp_path / "part3.parquet", index=False)
    arrow = pa.table(TABLE)
    sources = [
        *(tmp_path / name for name in ("all.csv", "all.tsv.gz", "all.parquet", "part*")),
        frame,
        frame.convert_dtypes(),
        frame.astype({"site": "category", "dose": "category"}),
        frame.set_index(["patient", "day"]),
        pl.DataFrame(TABLE),
        pl.DataFrame(TABLE).cast({"site": pl.Categorical}).lazy(),
        arrow,
        arrow.set_column(3, "site", arrow["site"].dictionary_encode()),
        TABLE | {"age": np.ma.masked_equal([61.5, -9, 61.5, 40, 33], -9)},
        TABLE | {"gain": [Decimal(str(gain)) for gain in TABLE["gain"]]},
    ]
    for source in sources:
        assert_same(read_logs(source, roles=roles), read_logs(TABLE, roles=roles))


def test_columns_without_a_role_never_fail_the_read(tmp_path):
    frame = pl.DataFrame(
        {"a": [0, 1], "r": [1, 2], "list": [[1], [2, 3]], "struct": [{"x": 1}] * 2}
    ).with_columns(blob=pl.lit(b"\xff"), nothing=None, huge=pl.lit(2**100, pl.Int128))
    frame.drop("huge").write_parquet(tmp_path / "odd.parquet")
    ragged = {"a": [0, 1], "r": [1, 2], "short": [0], "one": 3, "deep": [[1], [2, 3]]}
    for source in (frame, frame.drop("huge").to_arrow(), tmp_path / "odd.parquet", ragged):
        spare = read_logs(source, action="a", reward="r").spare
        assert len(spare) >= 3
        assert all(isinstance(reason, str) for reason in spare.values())
    logs = read_logs(ragged | {"rule": [1.0, 0.0]}, action="a", reward="r")
    assert logs.spare["rule"].tolist() == [1, 0]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_paths_and_names_stay_text(suffix, tmp_path):
    name = "x\"); it's *"
    folder = tmp_path / "a=9"
    folder.mkdir()
    for stem, reward in (("o'logs[1]", 5.0), ("o'logs1", 6.0)):
        frame = pd.DataFrame({"a": [1], name: [reward]})
        getattr(frame, f"to_{suffix}")(folder / f"{stem}.{suffix}")
    logs = read_logs(folder / f"o'logs[1].{suffix}", action="a", reward=name)
    assert (logs.actions, logs.outcomes.tolist()) == ((1,), [[5.0]])


def test_an_error_in_a_glob_names_its_file(write, tmp_path):
    write("a,r\n1,2\n", "jan/log.csv")
    write("a,r\n1,2\n\n1,oops\n", "feb/log.csv")
    with pytest.raises(LogsError, match=r"^feb.log\.csv, line 4, column 'r': 'oops'"):
        read_logs(tmp_path / "*" / "log.csv", action="a", reward="r")


def test_unusable_sources_are_explained(write, tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(b"a,r\n" + b"1,2\n" * 9999)[:-12])
    for source, message in [
        (tmp_path / "absent.csv", "There is no file"),
        (tmp_path, "is a folder"),
        (tmp_path / "cut.csv.gz", "cannot be read"),
        (write("", "empty.csv"), "is empty"),
        (write("a,r\n"), "has no rows"),
        (write("a,r\n", "rows.json"), "Save it as CSV"),
        (write("a,r\n", "book.xls"), "Save it as .xlsx"),
        (write("a,r\n", "book.xlsx"), "cannot be read as a workbook"),
        (write("a,r\n", "false.h5"), "cannot be read as the arrays"),
        (write("a,r\n", "false.npz"), "cannot be read as the arrays"),
        (tmp_path / "*.npz", "one at a time"),
        (write("a,r\n", "false.parquet"), "cannot be read as Parquet"),
        ([1, 2], "cannot be read from a list"),
        ({"a": [], "r": []}, "has no rows"),
        ({"a": [1, 2], "r": [1]}, "one cell a row"),
        ({"a": [1], "r": np.ones((1, 2))}, "not a flat list"),
    ]:
        with pytest.raises(LogsError, match=message):
            read_logs(source, action="a", reward="r")


def test_duckdb_stays_offline_and_quiet():
    settings = ("autoinstall_known_extensions", "autoload_known_extensions", "enable_progress_bar")
    with connect() as database:
        for setting in settings:
            assert database.execute("SELECT current_setting(?)", [setting]).fetchone() == (False,)


def test_no_data_frame_library_is_needed(write):
    script = """
import sys
sys.modules.update(pandas=None, pyarrow=None, polars=None, openpyxl=None, h5py=None)
from foglamp.readers.read import read_logs
print(read_logs({"a": ["x"], "r": [1]}, action="a", reward="r").actions, "duckdb" in sys.modules)
print(read_logs(sys.argv[1], action="a", reward="r").actions)
"""
    command = [sys.executable, "-c", script, write("a,r\ny,1\n")]
    assert subprocess.check_output(command, text=True).splitlines() == ["('x',) False", "('y',)"]
