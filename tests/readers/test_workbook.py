import sys
from datetime import date, datetime
from zipfile import ZipFile

import openpyxl
import pytest

from foglamp.errors import LogsError
from foglamp.readers.read import read_logs

ROLES = {"episode": "id", "time": "day", "action": "dose", "reward": "gain", "terminated": "left"}
ROLES |= {"covariates": ["age", "site"]}
HEADER = ["id", "day", "age", "site", "dose", "gain", "left"]
ROWS = [
    ["007", date(2026, 3, 4), 61, "Zürich", "treat", 1.234, False],
    ["007", datetime(2026, 3, 5, 0, 30), 61, "Zürich", "wait", -2, True],
    ["7", date(2026, 3, 4), None, "north", "wait", 1e-12, False],
]
CSV = """id,day,age,site,dose,gain,left
007,2026-03-04,61,Zürich,treat,1.234,false
007,2026-03-05 00:30,61,Zürich,wait,-2,true
7,2026-03-04,,north,wait,1e-12,false
"""


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows=(HEADER, *ROWS), cells=(), merged=(), others=()):
        book = openpyxl.Workbook()
        sheet = book.active
        sheet.title = "Visits"
        for row in rows:
            sheet.append(row)
        for cell, value in dict(cells).items():
            sheet[cell] = value
        for area in merged:
            sheet.merge_cells(area)
        for title, content in dict(others).items():
            other = book.create_sheet(title, 0)
            for row in content:
                other.append(row)
        book.save(tmp_path / "visits.xlsx")
        return tmp_path / "visits.xlsx"

    return workbook


def rewrite(path, old, new):
    """Change a workbook's XML to what another program would have saved."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"rows": [["Visits"], [], [None, *HEADER], *([None, *r] for r in ROWS), [" "]]},
        {"rows": [["Visits"], HEADER, *ROWS], "merged": ["A1:G1"]},
        {"rows": [HEADER, [], *ROWS], "merged": [f"{c}1:{c}2" for c in "ABCDEFG"]},
        {"merged": ["A2:A3", "C2:C3", "D2:D3"]},
        {"cells": {"C1": " AGE ", "C2": " 61", "C4": "#N/A", "G3": "yes", "B2": "4 Mar 2026"}},
        {"cells": {"F2": "1,2340", "F4": "1,0e-12"}},
        {"cells": {"H1": "note", "H2": "=1/0", "H3": "#REF!"}},
        {"others": {"Notes": [["id", "about"]], "Blank": []}},
    ],
)
def test_a_workbook_reads_as_its_csv(form, workbook, write, assert_same):
    logs = read_logs(workbook(**form), roles=ROLES)
    logs.spare.pop("note", None)
    assert_same(logs, read_logs(write(CSV), roles=ROLES))


def test_a_wrong_stated_size_loses_no_rows(workbook):
    assert len(read_logs(rewrite(workbook(), 'ref="A1:G4"', 'ref="A1:B2"'), roles=ROLES)) == 3


def test_a_decimal_mark_concerns_only_text(workbook):
    logs = read_logs(workbook(cells={"F3": "1.000,5"}), roles=ROLES, decimal=",")
    assert logs.outcomes[:, 0].tolist() == [1.234, 1000.5, 1e-12]


def test_one_of_several_sheets_must_be_chosen(workbook):
    path = workbook(others={"2025": [HEADER, ROWS[0]]})
    with pytest.raises(LogsError, match=r"several sheets: '2025', 'Visits'.*sheet="):
        read_logs(path, roles=ROLES)
    assert [len(read_logs(path, roles=ROLES, sheet=s)) for s in ("2025", "visits")] == [1, 3]
    with pytest.raises(LogsError, match="no sheet 'May'"):
        read_logs(path, roles=ROLES, sheet="May")


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"cells": {"D3": "#REF!"}}, "row 3, column 'site': '#REF!' is a spreadsheet's error"),
        ({"cells": {"C3": "=C2"}}, "row 3, column 'age': its formula has no saved result"),
        ({"cells": {"C3": date(2026, 5, 1)}}, "row 3, column 'age': '2026-05-01' is not a number"),
        ({"cells": {"C3": "1,234"}}, "row 3, column 'age': '1,234' is ambiguous"),
        ({"cells": {"F9": 3}}, "row 9, column 'dose': .* row of totals"),
        ({"cells": {"C1": "aeg"}}, "has no column 'age'"),
        ({"merged": ["F2:F3"]}, "row 3, column 'gain': cells F2:F3 are merged"),
        ({"merged": ["C2:D2"]}, "row 2, column 'site': cells C2:D2 are merged"),
        ({"rows": [[1, 2, 3, 4, "wait"], HEADER, *ROWS]}, "row 1 looks like data"),
        ({"rows": [HEADER]}, "has no rows"),
        ({"rows": []}, "is empty"),
    ],
)
def test_doubtful_cells_are_explained(form, message, workbook):
    with pytest.raises(LogsError, match=rf"^visits\.xlsx, sheet 'Visits'.*{message}"):
        read_logs(workbook(**form), roles=ROLES)


def test_a_formula_counts_only_if_it_was_computed(workbook):
    path = rewrite(workbook(cells={"C3": "=C2-61"}), "</f><v />", "</f><v>0</v>")
    with pytest.raises(LogsError, match="no saved result"):
        read_logs(path, roles=ROLES)
    logs = read_logs(rewrite(path, 'fullCalcOnLoad="1"', ""), roles=ROLES)
    assert logs.columns["age"].data[:2].tolist() == [61, 0]


def test_a_pattern_passes_over_lock_files(workbook, write):
    write("someone", "~$visits.xlsx")
    assert len(read_logs(workbook().with_name("*.xlsx"), roles=ROLES)) == 3


def test_a_missing_extra_is_named(workbook, monkeypatch):
    path = workbook()
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(LogsError, match=r"pip install ..\[excel\]"):
        read_logs(path, roles=ROLES)
