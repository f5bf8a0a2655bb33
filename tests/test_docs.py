"""The manual's examples run as they stand, and its references are whole."""

import inspect
import json
import re
import shlex
import shutil
import tomllib
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import foglamp as fl
from foglamp.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = {str(p.relative_to(ROOT)): p.read_text("utf-8") for p in ROOT.glob("docs/*.md")}
PAGES |= {name: (ROOT / name).read_text("utf-8") for name in ("README.md", "CONTRIBUTING.md")}
NEED_THE_USERS_FILES = {"docs/logs.md", "docs/large-logs.md", "docs/other-libraries.md"}
BLOCK = re.compile(r"```(python|sh|toml)\n(.*?)```", re.DOTALL)
GUIDES = sorted({name for name, text in PAGES.items() if BLOCK.search(text)} - NEED_THE_USERS_FILES)


def run(arguments, lines=None):
    result = CliRunner().invoke(app, arguments, input=lines, catch_exceptions=False)
    assert result.exit_code in (0, 3), result.output
    return result.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("docs")):
        run(["demo", "--episodes", "600"])
    return folder


def type_in(line, monkeypatch):
    """The demo has been run already, and training is cut to a size that compiles only once."""
    match shlex.split(line, comments=True):
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["echo", text, "|", "foglamp", *arguments]:
            assert json.loads(run(arguments, text))["action"] in ("treat", "wait")
        case ["foglamp", "train", *arguments]:
            print(run(["train", *arguments, "--steps=1000", "--verdict-episodes=10"]))
        case ["foglamp", command, *arguments] if command != "demo":
            print(run([command, *arguments]))


@pytest.mark.parametrize("page", GUIDES)
def test_the_examples_run(page, demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "copy"))
    names = {}
    for language, code in BLOCK.findall(PAGES[page]):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            assert tomllib.loads(code) == tomllib.loads(Path("roles.toml").read_text())
        else:
            for line in code.splitlines():
                type_in(line, monkeypatch)
    assert re.search(r"\d \[-?\d", capsys.readouterr().out)


def test_every_public_name_is_typed_and_in_the_reference():
    typed = re.findall(r" as (\w+)", Path(fl.__file__).with_suffix(".pyi").read_text())
    assert sorted(typed) == fl.__all__ == sorted(getattr(fl, name).__name__ for name in typed)
    verbs = (fl.read_logs, fl.fit, fl.evaluate, fl.learn, fl.train)
    parameters = [p for verb in verbs for p in inspect.signature(verb).parameters.values()]
    options = {each.name for each in parameters if each.kind == each.KEYWORD_ONLY}
    assert {*typed, *options} <= set(re.findall(r"`(\w+)", PAGES["docs/api.md"]))


def test_every_flag_is_in_the_reference():
    commands = get_command(app).commands.values()
    flags = {flag for each in commands for p in each.params for flag in p.opts if "--" in flag}
    roles = {"--" + name.replace("_", "-") for name in re.findall(r"`(\w+)", PAGES["docs/logs.md"])}
    assert flags <= roles | set(re.findall(r"--[\w-]+", PAGES["docs/command-line.md"]))
    assert run(["--version"]) == version("foglamp") + "\n"


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_and_paths_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert path.exists()
        assert not anchor or anchor in [
            re.sub(r"[^\w ]", "", h.replace("-", " ")).lower().replace(" ", "-") for h in headings
        ]
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", PAGES[page]):
        assert (ROOT / path).exists() or (ROOT / "src/foglamp" / path).exists(), path
