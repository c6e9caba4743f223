"""Seeded tables, saved and damaged at random: the same trials or a message, never a traceback."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesrc as brc
from bayesrc import InputError

LABELS = ["007", "7", "NA", "=1+1", "../x", "a,b", 'say "hi"', "Zoë", "x;y", "<b>", "Total", "1.10"]


def random_table(rng):
    sizes = rng.integers(4, 12, rng.integers(1, 4))
    size = sizes.sum()
    actions = [[1, 2, 3], ["left", "right"], [0, 1], ["f", "j", "k"]][rng.integers(4)]
    table = pd.DataFrame(
        {
            "subject": np.repeat(rng.choice(LABELS, len(sizes), replace=False), sizes),
            "block": np.concatenate([np.arange(n) // 5 + 1 for n in sizes]),
            "trial": np.concatenate([np.arange(n) + 1 for n in sizes]),
            "state": rng.choice(rng.choice(LABELS[3:10], 3), size),
            "action": pd.Series(np.resize(actions, size), dtype=object),
            "reward": rng.choice([-1, 0, 0.25, 12.5], size),
            "rt": rng.random(size).round(4),
            "note": rng.choice(["", "ok", "two\nlines"], size),
        }
    )
    table.loc[rng.integers(3, size), ["action", "reward"]] = np.nan
    return table.replace({"note": {"": None}}), actions


def saved_somehow(table, rng, folder):
    table = table.sample(frac=1, random_state=rng)[rng.permutation(table.columns)]
    kind = rng.choice(["csv", "csv", "csv", "jsonl", "parquet", "xlsx"])
    path = folder / f"trials.{kind}"
    if kind == "jsonl":
        table.to_json(path, orient="records", lines=True, force_ascii=rng.random() < 0.5)
    elif kind == "parquet":
        table.to_parquet(path, index=False)
    elif kind == "xlsx":
        with pd.ExcelWriter(path) as book:
            table.to_excel(book, index=False, startrow=rng.integers(3))
            for row in book.sheets["Sheet1"]:
                for cell in row:
                    cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    else:
        text = table.to_csv(
            index=False,
            sep=rng.choice([",", ";", "\t"]),
            decimal=rng.choice([".", ","]),
            quoting=int(rng.choice([0, 1])),
            lineterminator="\n",
        )
        text = rng.choice(["", "Study 2\n\n", "sep=,\n"]) + text + rng.choice(["", "\n\n"])
        text = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return path


@pytest.mark.parametrize("seed", range(50))
def test_however_a_table_is_saved_it_gives_the_same_trials(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table, actions = random_table(rng)
    expected = brc.read_trials(table, actions=actions)
    trials = brc.read_trials(saved_somehow(table, rng, tmp_path), actions=actions)
    assert trials.fingerprint == expected.fingerprint


@pytest.mark.parametrize("seed", range(80))
def test_damaged_bytes_give_trials_or_a_message(seed, tmp_path):
    rng = np.random.default_rng(seed)
    path = saved_somehow(random_table(rng)[0], rng, tmp_path)
    raw = path.read_bytes()
    for _ in range(rng.integers(1, 4)):
        at, junk = rng.integers(len(raw) + 1), [b"", b'"', b"\n", b",", b"\0", b"\xff", b"{", b"9"]
        raw = raw[:at] + junk[rng.integers(len(junk))] + raw[at + rng.choice([0, 1, 20, 9999]) :]
    path.write_bytes(raw)
    try:
        trials = brc.read_trials(path)
    except InputError:
        return
    assert np.isfinite(trials.reward[trials.answered]).all()
    assert len(trials.to_dataframe()) == len(trials) > 0


@pytest.mark.parametrize("seed", range(20))
def test_the_table_of_trials_reads_back_to_them(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table, actions = random_table(rng)
    table = table.rename(columns={"action": "key"}).assign(
        action="a covariate", phase=np.where(table.trial < 4, "early", "late")
    )
    table.loc[table.index[3:][rng.random(len(table) - 3) < 0.6], ["key", "reward"]] = -9
    table.loc[table.key.eq(-9) & (rng.random(len(table)) < 0.5), "state"] = None
    table.loc[table.key.isna(), "key"] = -9
    table["offer"] = ["|".join(map(str, {actions[0], key} - {-9})) for key in table.key]
    trials = brc.read_trials(
        table,
        action="key",
        actions=actions,
        missed=[-9],
        block=["phase", "block"],
        available="offer",
    )
    trials.to_dataframe().to_csv(tmp_path / "again.csv", index=False)
    for source in trials.to_dataframe(), tmp_path / "again.csv":
        assert brc.read_trials(source, task=trials.task).fingerprint == trials.fingerprint


@pytest.mark.parametrize(
    "change",
    [
        lambda t: replace(t, task=replace(t.task, practised=True)),
        lambda t: replace(t, subjects=t.subjects[::-1]),
        lambda t: replace(t, states=t.states + "!"),
        lambda t: replace(t, blocks=t.blocks + 1),
        lambda t: replace(t, reward=t.reward + 1e-9),
        lambda t: replace(t, trial=t.trial + 1),
        lambda t: replace(t, correct=t.state),
        lambda t: replace(t, available=np.ones((len(t), 2), bool)),
        lambda t: replace(t, covariates=t.covariates.assign(age=t.covariates.age + 1)),
        lambda t: replace(t, covariates=t.covariates.astype({"age": "category"})),
        lambda t: replace(t, covariates=t.covariates.rename(columns={"age": "iq"})),
        lambda t: t.without(np.arange(len(t)) == 0),
    ],
)
def test_the_fingerprint_notices_whatever_can_change_a_result(study, change):
    trials = brc.read_trials(study)
    assert change(trials).fingerprint != trials.fingerprint
