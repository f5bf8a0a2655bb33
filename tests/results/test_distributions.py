"""Beyond the mean: against enumeration, and against simulation."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from pomdp import ENDING, POLICIES, Pomdp
from rigs import Countdown

import foglamp as fl
from foglamp.results.knots import ask
from foglamp.results.ledger import open_ledger
from foglamp.tasks.clinic import Clinic

POMDP = Pomdp(ending=ENDING)
FINITE = [name for name in POLICIES if name != "history"]


@pytest.fixture(scope="module")
def exact():
    return fl.fit(POMDP.logs(), kernel="linear", regularize=False, bridges="shared")


def costs(name, after=0):
    """Each possible episode's chance, and its cost at every step."""
    chances, paths = zip(*POMDP.paths(POLICIES[name][1]), strict=True)
    padded = [np.pad(path[:, 1], (0, 3 - len(path)), constant_values=after) for path in paths]
    return np.array(chances), np.array(padded)


@pytest.mark.parametrize("name", FINITE)
@pytest.mark.parametrize("after", [0, 3])
def test_the_totals_distribution_matches_enumeration(exact, name, after):
    law = exact.evaluate(POLICIES[name][0], after_termination={"cost": after}).distribution("cost")
    chances, steps = costs(name, after)
    totals = steps.sum(axis=1)
    for threshold in (-1, 0, 1, 2.5, 5, 9):
        assert law.chance_over(threshold).value == pytest.approx(
            chances @ (totals > threshold), abs=1e-7
        )
    order = np.argsort(-totals)
    worst = np.diff(np.minimum(chances[order].cumsum(), 0.3), prepend=0)
    assert law.cvar(0.3).value == pytest.approx(worst @ totals[order] / 0.3, abs=1e-6)
    assert law.quantile(0.7).value == totals[order][worst > 0][-1]


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("after", [0, 3])
def test_single_steps_and_ever_passing_match_enumeration(exact, name, after):
    estimate = exact.evaluate(POLICIES[name][0], after_termination={"cost": after}, discount=0.7)
    chances, steps = costs(name, after)
    for over in (0, 1):
        ever = estimate.chance("cost", over=over).value
        assert ever == pytest.approx(chances @ (steps > over).any(axis=1), abs=1e-7)
        for step in (0, 2):
            found = estimate.distribution("cost", step=step).chance_over(over).value
            assert found == pytest.approx(chances @ (steps[:, step] > over), abs=1e-7)
    if name != "history":
        assert estimate.course.outcomes["cost"] == pytest.approx(chances @ steps, abs=1e-7)


def test_a_discounted_total_is_blurred_but_held_by_its_interval(exact):
    law = exact.evaluate(POLICIES["proxy"][0], discount=0.7).distribution("cost")
    chances, steps = costs("proxy")
    for threshold in np.linspace(-0.13, 4.47, 47):
        found, truth = law.chance_over(threshold), chances @ (steps @ [1, 0.7, 0.49] > threshold)
        assert found.low - 1e-9 <= truth <= found.high + 1e-9
    assert law.chance_over(0.25).value == pytest.approx(chances @ steps.any(axis=1), abs=2e-3)


def test_the_totals_influence_is_the_derivative_in_an_episodes_weight(monkeypatch):
    monkeypatch.setattr("foglamp.results.questions._GROUPS", 10**9)
    logs = POMDP.logs()
    question = ask(logs, open_ledger(logs), "cost", None)[0]

    def measured(tilt):
        tilted = replace(logs, weight=logs.weight * (1 + tilt[logs.episode]))
        model = fl.fit(tilted, kernel="linear", regularize=False, bridges="shared")
        return model.measure(question, POLICIES["previous action"][0])[0][0]

    tilt = 1e-4 * logs.columns["baseline"].data[logs.step == 0]
    slope = (measured(tilt).value - measured(-tilt).value) / 2
    assert measured(0 * tilt).influence @ tilt == pytest.approx(slope, rel=0.02, abs=1e-9)


def holds(interval, truth, widest):
    return interval.low <= truth <= interval.high < interval.low + widest


def test_a_continuous_reward_matches_simulation(clinic_model):
    steps = Clinic().outcomes(fl.always("treat"), episodes=100_000)["wellbeing"]
    estimate = clinic_model.evaluate(fl.always("treat"), level=0.99)
    for law, real in (
        (estimate.distribution(), steps.sum(axis=1)),
        (estimate.distribution(step=5), steps[:, 5]),
    ):
        for share in (0.05, 0.5, 0.95):
            assert holds(law.quantile(share), np.quantile(real, share), 2 * real.std())
        assert holds(law.cvar(0.1), np.sort(real)[:10_000].mean(), 2.5 * real.std())
    assert holds(estimate.chance("wellbeing", over=0.6), (steps > 0.6).any(axis=1).mean(), 0.15)


def test_continuous_actions_keep_a_costs_zeros():
    rng = np.random.default_rng(0)

    def outcomes(dose):
        spills = rng.random(dose.shape) < 0.1 + 0.2 * dose
        return {"good": rng.normal(dose, 0.3), "spill": spills * rng.exponential(1, dose.shape)}

    dose = rng.uniform(0, 1, (2000, 3))
    table = dict(
        zip(("episode", "step"), np.indices(dose.shape), strict=True), dose=dose
    ) | outcomes(dose)
    roles = {
        "episode": "episode",
        "time": "step",
        "action": "dose",
        "reward": "good",
        "costs": "spill",
    }
    logs = fl.read_logs({k: v.ravel() for k, v in table.items()}, **roles, action_bounds=(0, 1))
    estimate, real = fl.evaluate(logs, fl.always(0.7)), outcomes(np.full((100_000, 3), 0.7))
    assert holds(estimate.chance("spill", over=0), 1 - 0.76**3, 0.3)
    assert estimate.chance("spill", over=0).value == pytest.approx(1 - 0.76**3, abs=0.06)
    assert holds(
        estimate.distribution().quantile(0.1), np.quantile(real["good"].sum(axis=1), 0.1), 0.7
    )


def test_an_environments_episodes_give_their_own_distribution():
    estimate = fl.evaluate(Countdown(), fl.always(1), episodes=800)
    assert holds(estimate.distribution("cost").chance_over(11), 0.5, 0.08)
    assert holds(estimate.distribution("cost", step=1).chance_over(0), 0.75, 0.08)
    assert estimate.distribution("cost").cvar().value == 13
    assert estimate.chance("cost", over=5).value == pytest.approx(1)
    assert estimate.course.survival == pytest.approx([1, 0.75, 0.5, 0.25], abs=0.05)


@pytest.mark.parametrize(
    ("ask_for", "message"),
    [
        (lambda e: e.distribution("harms"), "not the reward or a cost"),
        (lambda e: e.distribution(step=8), "from 0 to 7"),
        (lambda e: e.distribution(step=0).quantile(95), "between 0 and 1"),
        (lambda e: e.chance("harm", over="1"), "finite number"),
        (lambda e: pickle.loads(pickle.dumps(e)).distribution(), "Evaluate the policy again"),
    ],
)
def test_a_question_without_an_answer_is_refused(clinic_model, ask_for, message):
    with pytest.raises(fl.FoglampError, match=message):
        ask_for(clinic_model.evaluate(lambda now: "treat"))


def with_cost(cost):
    """Clinic's logs, with harm that has nothing to do with them."""
    table = Clinic().table(len(cost), seed=0) | {"harm": cost.ravel()}
    return fl.fit(fl.read_logs(table, roles=Clinic.roles))


def test_an_event_that_cannot_recur_is_not_understated():
    hits = np.random.default_rng(0).random((3000, 8)) < 0.15
    estimate = with_cost(hits & (hits.cumsum(axis=1) == 1)).evaluate(
        lambda now: {"treat": 0.4, "wait": 0.6}
    )
    assert estimate.chance("harm", over=0).value == pytest.approx(1 - 0.85**8, abs=0.03)
    assert estimate.distribution("harm").chance_over(1).low == 0
    assert estimate.diagnostics["bridge equations"].status == "warning"


def test_a_lasting_frailty_is_not_ruled_out_of_the_tail():
    rng = np.random.default_rng(0)
    model = with_cost(rng.random((3000, 8)) < np.where(rng.random((3000, 1)) < 0.06, 0.9, 0.02))
    assert model.evaluate(fl.always("treat")).distribution("harm").chance_over(4).high > 0.06


@pytest.mark.parametrize("policy", [fl.logged(), lambda now: {"treat": 0.4, "wait": 0.6}])
def test_a_cost_that_is_mostly_zero_keeps_its_jump(policy):
    rng = np.random.default_rng(0)
    cost, real = (
        (rng.random((n, 8)) < 0.03) * rng.exponential(50, (n, 8)) for n in (4000, 200_000)
    )
    law = (
        with_cost(cost)
        .evaluate(policy, level=0.99, bounds={"harm": (0, 5000)})
        .distribution("harm")
    )
    assert holds(law.chance_over(0), 1 - 0.97**8, 0.15)
    assert law.quantile(0.5).value == 0
    assert holds(law.quantile(0.95), np.quantile(real.sum(axis=1), 0.95), 80)


def test_a_cost_that_was_never_seen_is_zero_but_not_surely():
    law = with_cost(np.zeros((300, 8))).evaluate(fl.always("treat")).distribution("harm", step=1)
    assert law.quantile(0.5) == fl.Interval(0, 0, 0)
    assert 0 < law.chance_over(0).high < law.cvar().high <= 1
