"""The examples in the manual run as they stand."""

import re
from pathlib import Path

import pytest

from foglamp.cli.demo import write_clinic

ROOT = Path(__file__).parents[1]


GUIDES = [
    "evaluating",
    "beyond-the-mean",
    "diagnostics",
    "learning",
    "reports",
    "training",
    "without-proxies",
]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{guide}.md" for guide in GUIDES)])
def test_the_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_clinic(Path("foglamp-demo"), episodes=1000, seed=0)
    text = (ROOT / page).read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert re.search(r"\d \[-?\d", capsys.readouterr().out)
