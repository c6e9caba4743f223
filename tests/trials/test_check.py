import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayesrc as brc
from bayesrc.cli import main
from bayesrc.trials import overview


def test_check_shows_what_was_read_and_every_row_left_out(study, csv, capsys):
    path = csv("Pilot\n" + study.rename(columns={"action": "Choice"}).to_csv(index=False))
    assert main(["check", str(path), "--rows", "trial > 1"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    for expected in (
        "Subjects 3: 7, 007, Zoë Blocks 6 (2 a subject) Trials 30 (10 a subject) Missed 2;",
        "States 2: moon (18), sun (12)",
        "action = Choice",
        "trials.csv, above the header: 1 row: 1",
        "trials.csv, outside the selection 'trial > 1': 6 rows: 3, 9, 15, 21, 27, 33",
    ):
        assert expected in shown


def test_the_facts_come_as_json_without_loading_the_numerical_stack(study, csv):
    script = (
        "import contextlib, io, sys\n"
        "from bayesrc.cli import main\n"
        "with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):\n"
        "    main(['--help'])\n"
        "main(['check', sys.argv[1], '--json', '--rows', 'subject != 7'])\n"
        "assert not {'pymc', 'pytensor', 'numba'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, csv(study.to_csv(index=False))]
    facts = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert facts["subjects"][1] == {"label": "Zoë", "blocks": 2, "trials": 12, "missed": 0}
    assert [group["rows"] for group in facts["left_out"]] == [[[14, 25, 1]]]
    # Another process, with other seeds for its hashes, agrees on the fingerprint.
    assert facts["fingerprint"] == brc.read_trials(study[study.subject != "7"]).fingerprint


def with_gaps(keep):
    table = pd.DataFrame({"action": np.arange(len(keep)) // 2 % 2, "reward": 1, "keep": keep})
    return brc.read_trials(table, actions=[0, 1], rows="keep = true")


def test_thousands_of_rows_come_as_ranges():
    trials = with_gaps(np.r_[np.zeros(2000, bool), True, np.arange(2000) % 2 == 0])
    assert overview.text(overview.facts(trials)).endswith("0-1999, 2002-4000 in steps of 2")
    assert max(map(len, trials.notes)) < 200


@pytest.mark.parametrize("seed", range(10))
def test_ranges_hold_exactly_the_rows_left_out(seed):
    keep = np.random.default_rng(seed).random(60) < 0.15 + seed / 15
    (group,) = overview.facts(with_gaps(keep))["left_out"]
    rows = [row for first, last, step in group["rows"] for row in range(first, last + 1, step)]
    assert rows == np.flatnonzero(~keep).tolist()


def test_labels_stay_text_in_a_notebook_and_a_terminal():
    table = pd.DataFrame({"<i>": ["<script>", "\x1b[2J"], "action": [1, 2], "reward": 1})
    trials = brc.read_trials(table, subject="<i>")
    page = trials._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script>", "<i>"))
    assert "\x1b" not in overview.text(overview.facts(trials))


def test_a_folder_of_results_does_not_hide_a_data_set(study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example").mkdir()
    study.to_csv(tmp_path / "example" / "mine.csv", index=False)
    for name, size in ("example", 5400), ("./example", 36):
        main(["check", name, "--json"])
        assert json.loads(capsys.readouterr().out)["trials"] == size
