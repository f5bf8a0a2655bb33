"""Reading a table into logs."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from foglamp.logs.shards import Data
from foglamp.readers.arrays import open_recording
from foglamp.readers.assembly import assemble
from foglamp.readers.options import RoleSource, gather, settle
from foglamp.readers.sources import open_table
from foglamp.readers.streaming import read_in_shards

Names = str | Iterable[str]

_NOT_ROLES = ("source", "roles", "scratch", "client")


def read_logs(
    source: object,
    *,
    action: Names | None = None,
    reward: str | None = None,
    costs: Names | None = None,
    covariates: Names | None = None,
    proxies: Names | None = None,
    instruments: Names | None = None,
    episode: str | None = None,
    time: str | None = None,
    terminated: str | None = None,
    weight: str | None = None,
    roles: RoleSource | None = None,
    action_bounds: Any = None,
    categorical: Names | None = None,
    allow_gaps: bool | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    scratch: str | PathLike[str] | None = None,
    client: Any = None,
) -> Data:
    """Read logged decisions. A row holds what was known, the action, and what followed.

    Args:
        source: A CSV, TSV, Excel or Parquet file, a glob of them, a pandas, Polars or Arrow table,
            or a dict of columns. Or a data set of Minari, d3rlpy or DSRL, which supplies the
            roles that it states; there "observation" stands for all the observation's columns.
        action: The column of actions, which are categories unless `action_bounds` is given.
        reward: The column to make large. Forecasts need none.
        costs: Columns to keep within budgets.
        covariates: What the action's chooser may have looked at, or what carries over from
            earlier steps.
        proxies: Fresh, noisy measures of the hidden state that did not sway this row's action.
        instruments: Other signs of the hidden state, which may sway the action but say nothing
            more about what follows.
        episode: Whose row it is. With neither this nor `time`, each row is a one-step episode.
        time: The order of an episode's rows. Alone, it means one continuing record.
        terminated: True in the row after which an episode ended, rather than being cut short.
        weight: Each episode's weight, zero or more.
        roles: A TOML file or a mapping with any of these keywords. Those given here override it.
        action_bounds: Makes the action continuous, in one or several columns: (low, high) for
            them all, or a pair for each, by name or in order.
        categorical: Observation columns to read as categories even though they hold numbers.
        allow_gaps: Take an episode's rows as consecutive steps even where a regular time skips.
        day_first: Whether 03/04/2026 is in April. Needed only if no date in the column shows it.
        decimal: A CSV's decimal mark, "." or ",". The other then separates thousands.
        encoding: A CSV's encoding, if not UTF-8.
        sheet: A workbook's sheet. Needed only if several have the roles' columns.
        scratch: A folder for the shards of a file that is too large for memory. By default, the
            system's folder for temporary files. A cluster's workers must be able to reach it.
        client: A Dask client, whose workers then read those shards, now and in later calls.

    Raises:
        LogsError: With the file, the row or column, and what to do. No row is ever dropped.
    """
    keywords = {key: value for key, value in locals().items() if key not in _NOT_ROLES}
    given = gather(roles, keywords)
    if recording := open_recording(source, given.get("action")):
        source, given = recording, recording.complete(given)
    named, options = settle(given)
    with open_table(source, named, options) as table:
        shards = read_in_shards(table, named, options, scratch, client)
        return shards or assemble(table, named, options)
