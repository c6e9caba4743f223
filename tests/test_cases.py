"""Real files from five labs' software, if the user has them on disk. Tests never download."""

import os
from pathlib import Path

import pytest

import bayesrc as brc


@pytest.fixture
def lab_files():
    folder = Path(os.environ.get("BAYESRC_DATA", ""), "lab-files")
    if not folder.is_dir():
        pytest.skip("Set BAYESRC_DATA to a folder that holds lab-files.")
    return folder


@pytest.mark.parametrize(
    ("name", "options", "subjects", "size", "actions", "left_out"),
    [
        ("hbayesdm_bandit2arm.txt", {}, 20, 2000, (1, 2), 0),
        ("psychopy_gonogo.csv", {"reward": "obtained"}, 1, 160, ("None", "space"), 1),
        ("jspsych_policy_task.csv", {"reward": "r"}, 1, 180, (74, 75, 76), 185),
        (
            "jspsych_policy_task.csv",
            {"state": "s", "action": "a", "reward": "r"},
            1,
            180,
            (1, 2, 3),
            185,
        ),
        ("matlab_struct_array.mat", {"action": "c", "reward": "r"}, 166, 16_575, (1, 2), 0),
    ],
)
def test_they_read_with_column_options(lab_files, name, options, subjects, size, actions, left_out):
    trials = brc.read_trials(lab_files / name, **options)
    assert (len(trials.subjects), len(trials), trials.n_answered.sum()) == (subjects, size, size)
    assert (trials.task.actions, len(trials.left_out)) == (actions, left_out)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("eprime_export_ascii.txt", "no reward column.*'Crave.RESP'"),
        ("psychopy_gonogo.csv", "'outcome' stays the same.*'obtained'"),
        ("matlab_struct_array.mat", "no action or reward column.*'c', 'r'"),
    ],
)
def test_without_them_a_message_says_what_is_lacking(lab_files, name, message):
    with pytest.raises(brc.InputError, match=message):
        brc.read_trials(lab_files / name)
