import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import foglamp as fl
from foglamp.cli.commands import app

LOGS = "clinic.csv --roles roles.toml"


def run(command, lines=None):
    return CliRunner().invoke(app, shlex.split(command), input=lines, catch_exceptions=False)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, run(f"demo --episodes 1500 --folder {shlex.quote(str(folder))}").stdout


@pytest.fixture(autouse=True)
def inside_demo(demo, monkeypatch):
    monkeypatch.chdir(demo[0])


def test_the_demo_prints_a_command_that_repeats_it(demo):
    before = fl.load("policy.npz")
    again = run(demo[1].splitlines()[-1].strip().removeprefix("foglamp") + " --json")
    result = json.loads(again.stdout)
    assert str(fl.Interval(**result["estimate"]["reward"])) in demo[1]
    assert result["verdict"] == before.verdict
    assert again.exit_code == (0 if before.verdict == "met" else 3)


def test_evaluate_prints_the_librarys_numbers():
    model = fl.fit(fl.read_logs("clinic.csv", roles="roles.toml"), kernel="linear")
    expected = model.compare(fl.always("treat"), fl.logged(), discount=0.9).reward
    command = (
        f"evaluate {LOGS} --policy always:Treat --versus logged --kernel linear --discount 0.9"
    )
    assert json.loads(run(command + " --json").stdout)["difference"]["reward"] == vars(expected)
    assert str(expected) in run(command).stdout


def test_flags_stand_in_for_a_roles_file():
    flags = (
        "clinic.csv --episode episode --time step --action treatment --reward wellbeing"
        " --costs harm --proxies marker_a,marker_b --instruments intake_a --instruments intake_b"
    )
    outputs = [run(f"evaluate {logs} --policy policy.npz --json").stdout for logs in (flags, LOGS)]
    assert json.loads(outputs[0]) == json.loads(outputs[1])


def test_a_policy_can_be_a_function_in_the_working_directory(demo):
    (demo[0] / "my_rules.py").write_text("def wait(now):\n    return 'wait'\n")
    found = json.loads(
        run(f"evaluate {LOGS} --policy my_rules:wait --versus always:wait --json").stdout
    )
    assert found["estimate"] == found["versus"]


@pytest.mark.parametrize(("budget", "status"), [("harm=0", 3), ("harm=0.5/step", 0)])
def test_the_exit_status_follows_the_verdict(budget, status):
    assert run(f"learn {LOGS} --budget {budget}").exit_code == status


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate absent.csv --roles roles.toml --policy logged", "absent.csv"),
        (f"evaluate {LOGS} --policy sometimes", "not a policy"),
        (f"evaluate {LOGS} --policy no_module:rule", "Cannot load"),
        (f"evaluate {LOGS} --policy logged --reward wellbing", "'wellbing'"),
        (f"evaluate {LOGS} --policy logged --bounds harm=1", "NAME=LOW:HIGH"),
        (f"learn {LOGS} --budget harm", "NAME=NUMBER"),
        (f"learn {LOGS} --out clinic.csv", "--out takes a .npz"),
        ("act clinic.csv", "not a foglamp policy"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(command, message):
    result = run(command)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr


def test_an_episode_spans_runs_and_a_repeated_step_does_not_advance_it():
    visits = [{"step": t, "marker_a": a, "marker_b": 1} for t, a in enumerate([2, 0.5, -2])]
    lines = [json.dumps(visit) + "\n" for visit in visits]
    at_once = run("act policy.npz", "".join(lines)).stdout.splitlines(keepends=True)
    apart = [run("act policy.npz --state patient.npz", lines[i]).stdout for i in (0, 1, 1, 2)]
    assert apart == [at_once[i] for i in (0, 1, 1, 2)]
    actor = fl.load("policy.npz").start()
    assert [json.loads(line)["action"] for line in at_once] == [actor.act(v) for v in visits]

    for line, message in [
        (lines[0], "next step is 3"),
        (json.dumps(visits[2] | {"marker_a": 9}), "another observation"),
        (json.dumps({"previous_acton": "wait"}), "spell 'previous_acton' as"),
        ("marker_a=1", "Line 1 is not JSON"),
    ]:
        assert message in run("act policy.npz --state patient.npz", line).stderr


def test_inspect_says_how_the_file_was_read():
    Path("export.csv").write_text("Ward 4\n" + Path("clinic.csv").read_text().replace(",", ";"))
    printed = run("inspect export.csv --roles roles.toml --report look.html").stdout
    assert "header on line 2, separator ';'" in printed
    assert "bridge equations" in Path("look.html").read_text(encoding="utf-8").lower()
    found = json.loads(run(f"inspect {LOGS} --json").stdout)
    assert found["diagnostics"]["proxy strength"]["status"] == "ok"


def test_several_policies_are_ranked():
    command = f"evaluate {LOGS} --policy always:wait --policy always:treat --distributions --json"
    found = json.loads(run(command).stdout)
    assert found["ranking"][0]["name"] == "logged"
    assert set(found["distributions"][found["ranking"][1]["name"]]) == {"wellbeing", "harm"}


def test_a_tree_under_a_limit_on_a_chance():
    command = f"learn {LOGS} --budget harm=0.9/over:0 --leaves 3 --out tree.npz --frontier --json"
    found = json.loads(run(command).stdout)
    assert found["chances"] == {"harm": {"over": 0, "at_most": 0.9}}
    assert found["tree"] == repr(fl.load("tree.npz"))
    assert len(found["frontier"]["results"]) > 1
