import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import foglamp as fl
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.families import RandomProblem

MARKUP, MONEY = '<script>"x"</script>', r"_$\frac$ 治療"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def drawn(self):
        images = (
            base64.b64decode(link.removeprefix("data:image/svg+xml;base64,")) for link in self.links
        )
        return "".join("".join(ElementTree.fromstring(image).itertext()) for image in images)


@pytest.fixture(scope="module")
def hostile():
    table = Clinic().table(600, seed=0)
    table[MARKUP] = table.pop("harm")
    table["treatment"] = np.where(table["treatment"] == "treat", MONEY, "</pre>")
    return fl.read_logs(table, roles=Clinic.roles, costs=[MARKUP])


def test_a_report_is_in_order_and_self_contained_and_keeps_names_as_text(hostile, tmp_path):
    result = fl.learn(hostile, budgets={MARKUP: 2.0}, tree=True, seed=7)
    result.report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Parsed(html)
    assert re.findall("<h[12]>(.*)</h", html) == [
        f"Verdict: {result.verdict}",
        *("Values against budgets", "The rule", "What the correction changed", "Over time"),
        *("How episodes vary", "What the policy does, and when", "What each budget buys"),
        *("Checks on the logs", *["Notes"] * bool(result.estimate.notes + result.notes)),
        *("Assumed, and beyond any test", "The episodes behind these figures", "Settings"),
    ]
    assert "script" not in page.tags
    assert all(link.startswith("data:") for link in page.links)
    assert repr(result.policy) in page.text
    assert re.search(r"seed\s*7", page.text)
    assert MARKUP in page.text
    assert MARKUP in page.drawn
    assert MONEY in page.drawn


@pytest.mark.parametrize(
    "make",
    [
        lambda model: model.evaluate(fl.always(MONEY)),
        lambda model: model.evaluate(fl.logged()),
        lambda model: model.evaluate(fl.from_history(lambda history: MONEY), horizon=2),
        lambda model: model.compare(fl.always(MONEY), fl.logged()),
        lambda model: model.rank({"<b>": fl.always(MONEY)}, horizon=3),
        lambda model: model.inspect(),
    ],
)
def test_everything_shows_in_a_notebook_and_gives_its_figures(hostile, make):
    found = make(fl.fit(hostile))
    page = Parsed(found._repr_html_())
    assert MARKUP in page.text
    assert not {"script", "b", "img"} & page.tags
    assert all(isinstance(figure, Figure) for figure in found.figures().values())


def test_nothing_is_drawn_of_a_value_that_is_not_identified():
    estimate = fl.evaluate(RandomProblem(seed=0, proxy_signal=0).logs(300, seed=0), fl.always(0))
    assert "<h1>Not identified</h1>" in estimate._repr_html_()
    assert set(estimate.figures()) <= {"Effective rows by step", "Concentrability by step"}


def test_a_report_cannot_overwrite_the_logs(clinic_model, tmp_path):
    with pytest.raises(fl.FoglampError, match=r"\.html"):
        clinic_model.evaluate(fl.logged()).report(tmp_path / "visits.csv")
