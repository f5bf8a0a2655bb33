import re

import pytest

from foglamp.errors import LogsError
from foglamp.readers.csv_file import CsvFile
from foglamp.readers.read import read_logs

CLEAN = "id,day,dose,heart_rate,gain\n1,0,treat,61.5,1.250\n1,1,wait,NA,-0.5\n2,0,treat,70,3\n"
ROLES = {"episode": "id", "time": "day", "action": "dose", "reward": "gain"}
ROLES |= {"covariates": "heart_rate"}
HEADER, BODY = CLEAN.split("\n", 1)

UNTIDY = {
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Visits, March\n\n" + CLEAN,
    "title of two lines": '"Visits\nin March"\n' + CLEAN,
    "title with another line end": "Visits\r\n" + CLEAN,
    "wrapped header": CLEAN.replace("\n", "\r\n").replace("heart_rate", '"heart\nrate"'),
    "blank rows": CLEAN.replace("\n2,", "\n\n,,,,\n2,") + "\t,,,,\n",
    "line of spaces": CLEAN + "  \n",
    "spaces": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("treat", '   "treat"'),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "case": "ID,Day,DOSE,Heart Rate,Gain\n" + BODY,
    "separator after every row": CLEAN.replace("\n", ",\n"),
    "separator after the header": f"{HEADER},\n{BODY}",
    "separator after the data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "leading zeros": CLEAN.replace("\n1,", "\n001,").replace("\n2,", "\n002,"),
}


@pytest.mark.parametrize("text", UNTIDY.values(), ids=UNTIDY)
def test_untidy_files_read_as_the_clean_one(text, write, assert_same):
    logs = read_logs(write(text), roles=ROLES)
    assert logs.outcomes[:, 0].tolist() == [1.25, -0.5, 3]
    assert_same(logs, read_logs(write(CLEAN), roles=ROLES))


@pytest.mark.parametrize("name", ["decimal commas", "byte-order mark and CRLF", "blank rows"])
def test_regular_files_take_the_quick_path(name, write, monkeypatch):
    monkeypatch.delattr(CsvFile, "_read_by_row")
    assert len(read_logs(write(UNTIDY[name]), roles=ROLES)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "2,1,wait,70\n", "line 5 has 4 cells where 5"),
        (CLEAN + "2,1,wait,70,5,\n", "line 5 has 6 cells where 5"),
        (f"{HEADER}\n1,0,wait,70,5,9\n", "line 2 has 6 cells where 5"),
        (CLEAN + '2,1,wait,70,"5\n2,2,wait,70,5\n', "line 5: a quoted cell does not end"),
        (f"{HEADER}\n,,,bpm,points\n{BODY}", "line 2, column 'gain'.*row of units"),
        (CLEAN + "Total,,,,3.75\n", "line 5, column 'dose'.*row of totals"),
        (f"0,0,wait,1,2\n{CLEAN}", "line 1 looks like data"),
        (f'T\n\n{CLEAN}2,1,"wait\nnow",1,1\n\n2,2,wait,1,\n', "line 10, column 'gain': an empty"),
        (CLEAN + "2,1,wait,inf,1\n", "line 5, column 'heart_rate': 'inf' is infinite"),
        (CLEAN + "2,1,wait,1,1_0\n", "'1_0' is not a number"),
        (CLEAN + '2,1,wait,1,"1,234"\n', "line 5, column 'gain': '1,234' has a thousands"),
        (f'{HEADER}\n1,0,a,1,"1,234"\n', "line 2, column 'gain': '1,234' is ambiguous"),
        ("id;day;dose;heart_rate;gain\n1;0;a;1;1.234\n", "'1.234' is ambiguous"),
        ("id;day;dose;heart_rate;gain\n1;0;a;0,5;1.234\n", "'1.234' is ambiguous"),
        (f"{HEADER},gain\n1,0,a,1,1,1\n", "2 columns named 'gain'"),
    ],
)
def test_malformed_files_are_explained(text, message, write):
    with pytest.raises(LogsError, match=rf"^visits\.csv.*{message}"):
        read_logs(write(text), roles=ROLES)


@pytest.mark.parametrize(
    ("cells", "decimal", "numbers"),
    [
        (["1,234", "2,000.5", "0.5"], ".", [0.5, 1234, 2000.5]),
        (["1,234", "1.234", "2\xa0000,5"], ",", [1.234, 1234, 2000.5]),
        (["1,234", "0,5"], None, [0.5, 1.234]),
    ],
)
def test_the_decimal_mark_is_stated_or_shown(cells, decimal, numbers, write):
    path = write("a;r\n" + "".join(f"x;{cell}\n" for cell in cells))
    logs = read_logs(path, action="a", reward="r", decimal=decimal)
    assert logs.outcomes[:, 0].tolist() == numbers


def test_the_last_row_counts_as_much_as_the_first(write):
    head = "a,r,x,rule\n" + "0,20,1,0\n" * 30_000
    logs = read_logs(write(head + "0,20.5,1,2\n"), action="a", reward="r", covariates="x")
    assert logs.outcomes.max() == 20.5
    assert isinstance(logs.spare["rule"], str)
    with pytest.raises(LogsError, match="line 30002, column 'x': 'high' is not a number"):
        read_logs(write(head + "0,20,high,0\n"), action="a", reward="r", covariates="x")


def test_identifiers_keep_every_digit(write):
    ids = ["9007199254740993", "9007199254740992", "007", "7", "1.10", "1.1"]
    path = write("id,t,a,r\n" + "".join(f"{id},0,x,{at}\n" for at, id in enumerate(ids)))
    logs = read_logs(path, episode="id", time="t", action="a", reward="r")
    assert logs.episodes == 6
    assert logs.outcomes[:, 0].tolist() == [5, 4, 2, 3, 1, 0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(encoding, write):
    path = write("a,r\ncafé,1\n", encoding=encoding)
    assert read_logs(path, action="a", reward="r", encoding=encoding).actions == ("café",)
    with pytest.raises(LogsError, match=r"is not UTF-8 text.*encoding="):
        read_logs(path, action="a", reward="r")
