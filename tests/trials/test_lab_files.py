"""Files shaped as PsychoPy, jsPsych and E-Prime write them, and the options that pick from them."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

import bayesrc as brc
from bayesrc import InputError


def suggested_rows(source, **options):
    with pytest.raises(InputError) as refusal:
        brc.read_trials(source, **options)
    return ast.literal_eval(re.search(r"rows=('.*?') \(--rows", str(refusal.value))[1])


def jspsych(plugin_of_trials, seed=0):
    rng = np.random.default_rng(seed)
    screens = [{"trial_type": "preload"}]
    for number in range(20):
        keys = "html-keyboard-response"
        screens.append({"trial_type": keys, "task": "fixation", "stimulus": "+"})
        trial = {"trial_type": plugin_of_trials, "task": "choice", "stimulus": f"{number % 2}.png"}
        answer = {"response": rng.choice(["f", "j"]), "reward": rng.integers(2)}
        screens.append(trial | (answer if number != 5 else {"response": "null"}))
    return pd.DataFrame(screens).rename_axis("trial_index").reset_index()


def test_jspsych_screens_of_other_plugins_need_no_option(folder):
    path = folder({f"p{seed}.csv": jspsych("image-keyboard-response", seed) for seed in (1, 2)})
    trials = brc.read_trials(path)
    assert (list(trials.subjects), len(trials)) == (["p1", "p2"], 40)
    assert trials.n_answered.tolist() == [19, 19]
    assert trials.left_out.query("file == 'p2.csv'").row.tolist() == [2, *range(3, 42, 2)]


@pytest.mark.parametrize("options", [{}, {"trial": "trial_index"}, {"state": ""}])
@pytest.mark.parametrize("reply", [None, " ", "I liked it"])
def test_the_message_gives_the_selection_for_screens_of_the_same_plugin(csv, reply, options):
    table = jspsych("html-keyboard-response")
    table.loc[1, "response"] = reply
    path = csv(table.to_csv(index=False))
    rows = suggested_rows(path, **options)
    assert rows == "task = choice"
    trials = brc.read_trials(path, rows=rows, **options)
    assert (len(trials), trials.n_answered[0], len(trials.left_out)) == (20, 19, 21)


def psychopy():
    rng = np.random.default_rng(0)
    valence = np.repeat([1, -1], 60)
    loop = pd.DataFrame(
        {
            "outcome": valence,
            "trials.thisN": range(120),
            "key_resp_2.keys": rng.choice(["space", "None"], 120),
            "points": valence * rng.integers(2, size=120),
        }
    )
    start = pd.DataFrame({"key_resp.keys": ["return"]})
    return pd.concat([start, loop[:60], start, loop[60:]]).assign(participant="070")


def test_psychopy_needs_only_its_reward_named(csv):
    path = csv(psychopy().to_csv(index=False), encoding="utf-8-sig")
    with pytest.raises(InputError, match="'outcome' stays the same whatever is chosen"):
        brc.read_trials(path)
    trials = brc.read_trials(path, reward="points")
    assert (list(trials.subjects), trials.task.actions) == (["070"], ("None", "space"))
    assert (len(trials), trials.n_answered[0], trials.left_out.row.tolist()) == (120, 120, [2, 63])
    assert "action = key_resp_2.keys" in trials.notes[0]


def test_an_outcome_that_only_the_state_decides_is_questioned():
    state = np.tile([1, 2], 60)
    action = np.random.default_rng(0).integers(2, size=120)
    table = pd.DataFrame({"state": state, "choice": action, "outcome": state})
    with pytest.raises(InputError, match="looks like a condition"):
        brc.read_trials(table)
    assert len(brc.read_trials(table, reward="outcome")) == 120
    assert len(brc.read_trials(table.assign(outcome=1 * (action == state - 1)))) == 120


def test_eprime_has_its_header_below_rows_of_types(csv):
    rows = ["STRING INTEGER STRING STRING", "EXPNAME SUBJECT VARIABLE VARIABLE", "1 1 3 3"]
    rows += ["ExperimentName Subject Slide.RESP Won", "x 4 1 0", "x 4 NULL NULL", "x 4 2 5"]
    path = csv("\r".join(rows).replace(" ", "\t"), "export.txt", "utf-16")
    with pytest.raises(InputError, match=r"no reward column.*'Won'"):
        brc.read_trials(path)
    assert brc.read_trials(path, reward="won").action.tolist() == [0, -1, 1]


@pytest.mark.parametrize(
    "names",
    [
        ("subjID", "Block Number", "TRIAL", "Stim", "Choice", "Outcome"),
        ("subject_nr", "block_id", "trialNum", "stimulus", "response", "feedback"),
    ],
)
def test_usual_names_are_recognised_and_reported(study, names):
    trials = brc.read_trials(study.set_axis([*names, "rt", "age"], axis=1))
    assert trials.fingerprint == brc.read_trials(study).fingerprint
    assert all(name in trials.notes[0] for name in names)


def test_two_responses_are_shown_with_the_option_that_settles_it():
    table = pd.DataFrame({"pick.keys": ["f", "j"], "rate.keys": [1, 5], "reward": [0, 1]})
    with pytest.raises(InputError, match=r"'pick.keys' \(f, j\) and 'rate.keys'.*--action pick"):
        brc.read_trials(table)


def test_the_best_action_is_found_beside_accuracy(study):
    best = study.state.map({"sun": "left", "moon": "right"})
    right = 1 * (study.action == best)
    trials = brc.read_trials(study.assign(reward=right, correct=right, corrAns=best))
    assert trials.to_dataframe().correct.tolist() == best.tolist()


def test_a_test_phase_points_to_row_selection(study):
    study = study.assign(phase=np.where(study.trial > 4, "test", "learning"))
    study.loc[study.trial > 4, "reward"] = np.nan
    trials = brc.read_trials(study, rows=suggested_rows(study))
    assert (len(trials), trials.n_answered.sum()) == (24, 22)
    assert set(trials.left_out.reason) == {"outside the selection 'phase = learning'"}
    assert trials.left_out.row.tolist() == study.index[study.trial > 4].tolist()


@pytest.mark.parametrize(
    ("rows", "keep"),
    [
        ("subject = 7", lambda t: t.subject == "7"),
        ("Subject != '007'|Zoë", lambda t: t.subject == "7"),
        (["block == 2.0", "trial<=4"], lambda t: (t.block == 2) & (t.trial <= 4)),
        ("rt > 0.3", lambda t: t.rt > 0.3),
        ("action !=", lambda t: t.action.notna()),
        ("is late = false", lambda t: t.trial < 5),
    ],
)
def test_a_selection_equals_removing_the_rows(study, csv, rows, keep):
    study["is late"] = study.trial >= 5
    expected = brc.read_trials(study[keep(study)])
    for source in study, csv(study.to_csv(index=False)):
        trials = brc.read_trials(source, rows=rows)
        assert trials.fingerprint == expected.fingerprint
        assert len(trials) + len(trials.left_out) == len(study)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("state != Sun", "never 'Sun'.*'moon', 'sun'"),
        ("phase = 1", "no column 'phase'"),
        ("block > first", "needs one number"),
        ("state > 1", "must hold finite numbers"),
        ("block > 2", "No row is left"),
        ("block", "Cannot read the row selection"),
        ("block = 1 + 1", "never '1 \\+ 1'"),
        ("len(state) > 3", "no column 'len"),
    ],
)
def test_a_faulty_selection_is_named_and_never_evaluated(study, rows, message):
    with pytest.raises(InputError, match=message):
        brc.read_trials(study, rows=rows)


def test_a_state_can_be_built_from_several_columns(study):
    trials = brc.read_trials(study.assign(side=study.trial // 4), state=["state", "side"])
    assert list(trials.states) == ["moon/0", "moon/1", "sun/0", "sun/1"]
    assert trials.to_dataframe().state[:4].tolist() == ["sun/0", "moon/0", "sun/0", "moon/1"]
    table = pd.DataFrame({"a": ["x/y", "x"], "b": ["z", "y/z"], "action": [1, 2], "reward": 1})
    with pytest.raises(InputError, match="same label"):
        brc.read_trials(table, state=["a", "b"])


@pytest.mark.parametrize(
    ("name", "size", "decimals"),
    [("key.rt", 100, -1), ("t", 100, 3), ("t", 200, 0), ("t", 3000, 0), ("t", 150_000, 6)],
)
def test_reaction_times_are_no_states(name, size, decimals):
    rng = np.random.default_rng(0)
    times = rng.lognormal(6, 0.4, size).round(decimals)
    table = pd.DataFrame({name: times, "action": rng.integers(2, size=size), "reward": 1})
    with pytest.raises(InputError, match=r"different values.*(reaction time|limit)"):
        brc.read_trials(table, state=name)


def test_a_stimulus_that_never_comes_back_is_refused_and_can_be_done_without():
    table = pd.DataFrame({"stimulus": [f"<p>Score: {n}</p>" for n in range(60)], "reward": 1})
    table["action"] = [1, 2] * 30
    with pytest.raises(InputError, match=r"never come back.*state=''"):
        brc.read_trials(table)
    assert len(brc.read_trials(table, state="").states) == 1


def test_many_numbered_stimuli_are_states_even_if_shown_once_in_a_block():
    table = pd.DataFrame({"block": np.repeat([1, 2, 3], 80), "state": np.tile(np.arange(80), 3)})
    assert len(brc.read_trials(table.assign(action=[1, 2] * 120, reward=1)).states) == 80


@pytest.mark.parametrize(("size", "declared"), [(300, False), (3000, False), (1500, True)])
def test_actions_are_limited(size, declared):
    table = pd.DataFrame({"action": np.arange(size), "reward": 1})
    with pytest.raises(InputError, match=r"different values|at most 1,000 actions"):
        brc.read_trials(table, actions=range(size) if declared else None)


@pytest.mark.parametrize("name", ["Participant Private ID", "SubjectCode", "subject_name"])
def test_longer_names_for_the_subject_keep_people_apart(study, name):
    table = study.drop(columns=["block", "trial"]).rename(columns={"subject": name})
    assert set(brc.read_trials(table).subjects) == {"7", "007", "Zoë"}


def test_jspsych_sessions_in_one_file_are_not_merged():
    table = pd.concat(jspsych("image-keyboard-response", n).assign(run_id=n) for n in (1, 2))
    with pytest.raises(InputError, match=r"'trial_index' does not rise.*'run_id'"):
        brc.read_trials(table)
    assert brc.read_trials(table, subject="run_id").n_answered.tolist() == [19, 19]
    assert len(brc.read_trials(table, subject="")) == 40


@pytest.mark.parametrize("numbered", [{}, {"trial": range(40)}])
def test_the_id_of_a_stimulus_is_not_the_subject(numbered):
    table = pd.DataFrame({"id": [1, 2, 3, 4] * 10, "action": [1, 2] * 20, "reward": 1, **numbered})
    with pytest.raises(InputError, match="'id' changes from row to row"):
        brc.read_trials(table)
    assert len(brc.read_trials(table, state="id").subjects) == 1
    assert len(brc.read_trials(table.assign(trial=np.arange(40) // 4)).subjects) == 4


def test_practice_with_a_keyboard_of_its_own_points_to_row_selection(csv):
    practice = pd.DataFrame({"practice.thisN": range(4), "try.keys": "f", "points": [0, 1] * 2})
    path = csv(pd.concat([practice, psychopy()]).to_csv(index=False))
    options = {"action": "key_resp_2.keys", "reward": "points", "subject": ""}
    rows = suggested_rows(path, **options)
    assert brc.read_trials(path, rows=rows, **options).n_answered.tolist() == [120]


def test_notes_point_to_a_second_loop_and_to_columns_that_could_be_the_state(csv):
    practice = pd.DataFrame({"practice.thisN": range(4), "key_resp_2.keys": "space", "points": 1})
    table = pd.concat([practice, psychopy()]).assign(participant="070")
    table["face"] = np.resize(["a.png", "b.png"], len(table))
    path = csv(table.to_csv(index=False))
    notes = " ".join(brc.read_trials(path, reward="points").notes)
    assert "(--state face)" in notes
    rows = ast.literal_eval(re.search(r"loops.*rows=('.*?') \(--rows", notes)[1])
    trials = brc.read_trials(path, reward="points", state="face", rows=rows)
    assert len(trials) == 120
    assert not re.search("loops|--state", " ".join(trials.notes))
