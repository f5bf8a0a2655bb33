"""Each diagnostic is quiet on sound logs, and speaks up on logs with its fault."""

from dataclasses import replace

import numpy as np
import pytest

import foglamp as fl
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.families import RandomProblem


def warned(found):
    return {name for name, each in found.diagnostics.items() if each.status == "warning"}


def clinic(change=lambda table, rng: {}, **roles):
    table = Clinic().table(1500, seed=1)
    table |= change(table, np.random.default_rng(0))
    return fl.fit(fl.read_logs(table, roles=Clinic.roles, **roles))


def test_sound_logs_pass_and_show_their_confounding(clinic_model):
    found = clinic_model.inspect()
    assert not warned(found)
    assert found.diagnostics["correction"].status == "changed"
    assert "'wait' 20," in repr(found)


def test_without_confounding_the_correction_changes_nothing():
    logs = Clinic(treat_chances=(0.5, 0.5, 0.5)).logs(2500, seed=0)
    estimate = fl.evaluate(logs, fl.always("wait"))
    assert estimate.diagnostics["correction"].status == "ok"
    assert estimate.uncorrected.reward.value == pytest.approx(estimate.reward.value, abs=0.2)


def test_useless_proxies():
    model = fl.fit(RandomProblem(seed=0, proxy_signal=0).logs(1000, seed=0))
    estimate = model.evaluate(fl.always(0))
    assert warned(estimate) == {"proxy strength"}
    assert estimate.uncorrected is None


def test_useless_instruments():
    def shuffled(table, rng):
        return {name: rng.permutation(table[name]) for name in Clinic.roles.instruments}

    def first_visits(change):
        table = Clinic().table(4000, seed=0)
        table = {name: column[table["step"] == 0] for name, column in table.items()}
        table |= change(table, np.random.default_rng(0))
        return fl.fit(fl.read_logs(table, roles=Clinic.roles)).inspect()

    assert not warned(first_visits(lambda table, rng: {}))
    assert "instrument strength" in warned(first_visits(shuffled))


def test_overlap_is_one_over_the_loggers_chance_when_nothing_is_hidden():
    rng = np.random.default_rng(0)
    action = rng.choice([*"abc"], 4000, p=[0.795, 0.2, 0.005])
    model = fl.fit(fl.read_logs({"a": action, "r": rng.normal(size=4000)}, action="a", reward="r"))
    course = model.evaluate(fl.always("b")).course
    assert course.effective_rows == pytest.approx([(action == "b").sum()])
    assert course.concentrability == pytest.approx([1 / (action == "b").mean()])
    assert [warned(model.evaluate(fl.always(each))) for each in "bc"] == [set(), {"overlap"}]


def test_an_action_never_taken_in_some_situation():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 4000)
    table = {"age": age, "a": (age < 60) & (rng.random(4000) < 0.5), "r": rng.normal(size=4000)}
    model = fl.fit(fl.read_logs(table, action="a", reward="r", covariates="age"))
    assert "almost never made" in model.evaluate(fl.always(True)).diagnostics["overlap"].text
    assert not warned(model.evaluate(lambda now: now["age"] < 50))


def test_a_cost_of_switching_breaks_the_bridge_equations():
    def switching(table, rng):
        switched = (table["treatment"] != np.roll(table["treatment"], 1)) & (table["step"] > 0)
        return {"wellbeing": table["wellbeing"] - 0.5 * switched}

    assert warned(clinic(switching).inspect()) == {"bridge equations"}


@pytest.mark.parametrize(("lag", "words"), [(0, "same row's"), (1, "last row's")])
def test_a_column_that_gives_an_outcome_away(lag, words):
    def echo(table, rng):
        return {"note": rng.normal(np.roll(table["wellbeing"], lag), 0.1)}

    found = clinic(echo, proxies=[*Clinic.roles.proxies, "note"]).inspect().diagnostics["giveaway"]
    assert found.status == "warning"
    assert f"'note' all but determines the {words} 'wellbeing'" in found.text


def test_checks_that_do_not_apply_say_why(clinic_logs):
    roles = replace(clinic_logs.roles, covariates=clinic_logs.roles.proxies, proxies=())
    found = fl.evaluate(
        replace(clinic_logs.select(np.arange(4000) < 500), roles=roles), fl.always("wait")
    )
    for name in ("proxy strength", "correction"):
        assert "No proxies were named" in found.diagnostics[name].text
    assert 0 <= found.to_dict()["diagnostics"]["memory"]["value"] <= 1
