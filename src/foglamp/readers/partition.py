"""One pass that deals the episodes of some files into buckets on disk, by a hash of their names."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import duckdb

from foglamp.errors import LogsError
from foglamp.readers.cells import Table
from foglamp.readers.csv_file import CsvFile
from foglamp.readers.database import connect, literal

ORIGIN = "(origin)"
"""An added column: the file's index times `PER_FILE`, plus the row's in that file."""
PER_FILE = 2**36

_MEMORY = "1GB"


def partition(
    files: Sequence[Table], names: Sequence[str], episode: str | None, count: int, folder: Path
) -> tuple[int, list[list[Path]]]:
    """The number of rows, and the files of each of `count` buckets."""
    # Files that write numbers differently stay apart, so that each is still read in its own way.
    by_notation: dict[object, dict[int, Table]] = {}
    for at, file in enumerate(files):
        by_notation.setdefault(file.reading, {})[at] = file
    rows = 0
    try:
        for alike in by_notation.values():
            target = folder / "buckets" / str(min(alike))
            target.parent.mkdir(exist_ok=True)
            try:
                rows += _deal(alike, names, episode, count, target)
            except duckdb.Error:
                tidy = {at: file.tidied(folder / f"tidy{at}.csv") for at, file in alike.items()}
                rows += _deal(tidy, names, episode, count, target)
    except (duckdb.Error, OSError) as error:
        raise LogsError(
            f"{files[0].source} is too large for memory, and could not be split in"
            f" {folder.parent} ({str(error).splitlines()[0]}). If that lacks room, give scratch=."
        ) from error
    for copy in folder.glob("tidy*.csv"):
        copy.unlink()
    return rows, [sorted(folder.glob(f"buckets/*/*={bucket}/*")) for bucket in range(count)]


def _deal(
    files: dict[int, Table], names: Sequence[str], episode: str | None, count: int, target: Path
) -> int:
    # Text stays text, so that a bucket is typed and checked by the same code as a small file.
    delimiter = next((file.delimiter for file in files.values() if isinstance(file, CsvFile)), None)
    columns = [f"v{at}" for at in range(len(names))]
    cells = ", ".join(f"{each}::VARCHAR AS {each}" if delimiter else each for each in columns)
    rows = " UNION ALL ".join(
        f"SELECT {cells}, row_number() OVER () - 1 + {at * PER_FILE} AS origin"
        f" FROM ({file.relation(names)}) AS own({', '.join(columns)})"
        for at, file in files.items()
    )
    if episode is None:
        # Each row is an episode. Equal rows must part, or a bucket would be chosen by its outcomes.
        content = f"md5_number_lower(concat_ws('|', {', '.join(map(_key, columns))}))"
        name = f"concat({content}, '#', row_number() OVER (PARTITION BY {content}))"
    else:
        name = _key(columns[names.index(episode)])
    named = (f"{each} AS {_identifier(own)}" for each, own in zip(columns, names, strict=True))
    form = f"FORMAT csv, HEADER, DELIMITER {literal(delimiter)}" if delimiter else "FORMAT parquet"
    shutil.rmtree(target, ignore_errors=True)
    with connect() as database:
        database.execute(f"SET temp_directory = {literal(str(target) + '.spill')}")
        database.execute(f"SET memory_limit = '{_MEMORY}'; SET threads = 2")
        return database.execute(f"""
            COPY (
                SELECT {", ".join(named)}, origin AS {_identifier(ORIGIN)},
                    md5_number_lower({name}) % {count} AS "(bucket)"
                FROM ({rows})
            ) TO {literal(str(target))} ({form}, PARTITION_BY ("(bucket)"))
        """).fetchall()[0][0]


def _key(column: str) -> str:
    """Equal for all spellings that the reader might take for one name, in any format."""
    text = f"lower(regexp_replace(nfc_normalize({column}::VARCHAR), '[\\s\\pZ\\p{{Cf}}]', '', 'g'))"
    number = f"coalesce(try_cast({column} AS DOUBLE), try_cast({text} AS DOUBLE))"
    # Longer identifiers would be equal as floats.
    return f"if(abs({number}) < 1e15, {number}::VARCHAR, coalesce(ltrim({text}, '0'), ''))"


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
