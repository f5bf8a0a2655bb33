import pytest

from foglamp.errors import LogsError
from foglamp.logs.roles import Roles
from foglamp.readers.read import read_logs

TABLE = {"dose": [1, 2], "gain": [0.5, 1], "harm": [0, 1], "age": [40, 50], "zone": [7, 3]}


def test_keywords_override_a_roles_file(write):
    text = '\ufeffaction = "dose"\nreward = "harm"\ncosts = "gain"\ncovariates = ["age", "zone"]\n'
    roles = write(text + 'categorical = "zone"', "roles.toml")
    logs = read_logs(TABLE, roles=roles, reward="gain", costs=[])
    assert logs.roles == Roles(action="dose", reward="gain", covariates=("age", "zone"))
    assert logs.columns["zone"].labels == (3, 7)
    assert read_logs(TABLE, roles=logs.roles).roles == logs.roles


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"proxy": "age"}, "unknown key 'proxy'. Did you mean 'proxies'"),
        ({"action": None}, "No column is named as the action"),
        ({"reward": ["dose"]}, "reward must be one column's name"),
        ({"costs": [3]}, "costs must be a list of column names"),
        ({"decimal": ";"}, "decimal must be"),
        ({"allow_gaps": "no"}, "allow_gaps must be true or false"),
        ({"costs": "harn"}, "no column 'harn'. Did you mean 'harm'"),
        ({"covariates": "age", "proxies": "Age"}, "two roles, covariates and proxies"),
        ({"costs": ["harm", "harm"]}, "named twice in costs"),
        ({"categorical": "zone"}, "categorical names 'zone'"),
        ({"covariates": [f"x{i}" for i in range(501)]}, "the limit is 500"),
    ],
)
def test_bad_roles_are_explained(roles, message):
    with pytest.raises(LogsError, match=message):
        read_logs(TABLE, roles={"action": "dose", "reward": "gain"} | roles)


def test_bad_roles_files_are_explained(write, tmp_path):
    with pytest.raises(LogsError, match=r"not TOML.*line 1"):
        read_logs(TABLE, roles=write("action: dose", "roles.toml"))
    with pytest.raises(LogsError, match=r"absent\.toml cannot be read"):
        read_logs(TABLE, roles=tmp_path / "absent.toml")
