"""Logs in shards give what they would whole, in any order, and on a cluster."""

import gc
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from typer.testing import CliRunner

import foglamp as fl
from foglamp.cli.commands import app
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.families import RandomProblem

TREAT = fl.always("treat")


@pytest.fixture(autouse=True)
def small_shards(monkeypatch, tmp_path):
    monkeypatch.setattr("foglamp.readers.streaming._SHARD_CELLS", 33 * 9000)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    frame = pd.DataFrame(Clinic().table(4000, seed=0)).round(3)
    frame.to_csv("all.csv", index=False)
    return frame


def read(source="all.csv", **options):
    return fl.read_logs(source, roles=Clinic.roles, **options)


def numbers(estimate):
    return [end for each in estimate.totals.values() for end in vars(each).values()]


def test_shards_agree_with_the_whole(frame):
    logs, whole = read(), fl.fit(read(frame))
    model = fl.fit(logs)
    assert (len(logs.shards), len(logs), logs.episodes) == (4, 32_000, 4000)
    assert numbers(model.evaluate(fl.logged())) == pytest.approx(
        numbers(whole.evaluate(fl.logged())), abs=0.02
    )
    ours, theirs = (each.compare(TREAT, fl.logged()).reward for each in (model, whole))
    assert ours.low < 0.53 - 2.86 < ours.high
    assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.5)
    estimate = model.evaluate(TREAT)
    assert estimate.distribution("harm").chance_over(0).value == pytest.approx(1 - 0.7**8, abs=0.03)
    harm = estimate.uncorrected.costs["harm"]
    assert harm.low < 2.4 < harm.high < harm.low + 1.5
    assert estimate.diagnostics["overlap"].value > 1000


def test_neither_order_nor_files_nor_format_matters(frame):
    shuffled = frame.sample(frac=1, random_state=0)
    for at in range(3):
        shuffled.iloc[at::3, :: (-1) ** at].to_parquet(f"part{at}.parquet", row_group_size=1000)
    text = "Ward 4\n" + shuffled.to_csv(sep=";", decimal=",", index=False) + "\n" * 60_000
    Path("export.csv").write_text(text, encoding="utf-16")
    assert (
        read().digest()
        == read("part*.parquet").digest()
        == read("export.csv", encoding="utf-16").digest()
    )


def test_rows_that_are_episodes_are_dealt_fairly():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(2, size=30_000), "r": rng.integers(2, size=30_000)})
    frame.to_csv("a.csv", index=False)
    frame.sort_values("r").to_csv("b.csv", index=False)
    first, second = (fl.read_logs(name, action="a", reward="r") for name in ("a.csv", "b.csv"))
    assert first.digest() == second.digest()
    assert first.sample.outcomes.mean() == pytest.approx(0.5, abs=0.02)


def test_labels_that_one_shard_lacks(frame):
    frame.loc[5, "treatment"] = "Abstain"
    frame.assign(ward=np.where(frame.index == 9, "east", ""), rule="WAIT").to_csv(
        "all.csv", index=False
    )
    logs = read(covariates="ward")
    for shard in (each.load() for each in logs.shards):
        assert (shard.actions, shard.columns["ward"].labels) == (
            ("Abstain", "treat", "wait"),
            ("east",),
        )
        assert (shard.spare["rule"] == 2).all()
    assert (
        sum((each.load().action == 2).sum() for each in logs.shards)
        == (frame.treatment == "wait").sum()
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7,9,1,1,1,1,wait,oops,0", "'oops' is not a number"),
        ("7,9,1,1", "has 4 cells"),
        ("7,7,1,1,1,1,wait,1,0", "repeats"),
    ],
)
def test_a_fault_is_placed_in_the_users_own_file(frame, tmp_path, row, message):
    with Path("all.csv").open("a") as file:
        file.write(row + "\n")
    with pytest.raises(fl.LogsError, match=f"all.csv, line 32002.*{message}|{message}.*line 32002"):
        read(scratch=tmp_path)
    assert not list(tmp_path.glob("foglamp-*"))


def test_none_stays_a_label_where_no_other_word_is(frame):
    frame.assign(drug=np.where(frame.index == 9, "warfarin", "none")).to_csv("all.csv", index=False)
    assert read(covariates="drug").extent.missing == {}


def test_files_keep_their_own_notation(frame):
    frame[:9001].to_csv("part0.csv", sep=";", decimal=",", index=False)
    frame[9001:].to_parquet("part1.parquet")
    assert read("part*", decimal=",").digest() == read("part*").digest() == read().digest()


def test_long_identifiers_are_dealt_evenly(frame):
    frame.assign(episode=[str(10**21 + each) for each in frame.episode]).to_csv(
        "all.csv", index=False
    )
    assert read().shares == pytest.approx([0.25] * 4, abs=0.03)


def test_shards_are_deleted_with_their_logs(frame, tmp_path):
    logs = read(scratch=tmp_path)
    assert len(list(tmp_path.glob("foglamp-*/*"))) == 4
    del logs
    gc.collect()
    assert not list(tmp_path.glob("foglamp-*"))


def test_a_drift_too_faint_for_one_shard_is_found():
    task = RandomProblem(seed=2, horizon=3)
    table = task.table(40_000, seed=0)
    table["reward"] += 0.04 * table["step"]
    pd.DataFrame(table).to_parquet("faint.parquet")
    logs = fl.read_logs("faint.parquet", roles=task.roles)
    assert (fl.fit(logs.sample).bridges, fl.fit(logs).first.bridges) == ("shared", "per-step")


def test_a_policy_is_judged_on_the_shards_that_it_never_saw(frame):
    logs = read()
    result = fl.learn(logs, budgets={"harm": fl.chance(over=0, at_most=0.8)})
    assert result.estimate.episodes == logs.episodes - logs.sample.episodes
    real = Clinic().outcomes(result.policy, episodes=20_000)["harm"].any(axis=1).mean()
    assert result.spent("harm").low < real < result.spent("harm").high < 0.8
    (model := fl.fit(logs)).save("model.npz")
    assert fl.load("model.npz", read()).evaluate(TREAT) == model.evaluate(TREAT)


def test_a_cluster_gives_the_same_even_if_a_worker_dies(frame, tmp_path):
    victim, here = tmp_path / "killed", os.getpid()

    def rule(now):
        if os.getpid() != here and not victim.exists():
            victim.touch()
            os._exit(1)
        return np.where(now["marker_a"] > 0, "treat", "wait")

    alone = fl.evaluate(read(), rule)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        logs = read(client=client)
        assert numbers(fl.evaluate(logs, rule)) == pytest.approx(numbers(alone), rel=1e-9)
        assert victim.exists()
        learned = fl.learn(read(), client=client).estimate
        roles = (
            "--episode episode --time step --action treatment --reward wellbeing --policy logged"
        )
        command = (
            f"evaluate all.csv {roles} --proxies marker_a --scheduler {cluster.scheduler_address}"
        )
        assert "in 4 shards" in CliRunner().invoke(app, command.split()).stdout
    assert numbers(learned) == pytest.approx(numbers(fl.learn(read()).estimate), rel=1e-9)
