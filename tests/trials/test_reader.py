import numpy as np
import pandas as pd
import pytest
from oracles import ragged_table

import bayesrc as brc
from bayesrc import InputError


def frame(**columns):
    return pd.DataFrame(columns)


def test_blank_in_an_unused_column_costs_no_trial(csv):
    trials = brc.read_trials(csv("action,reward,note\nL,1,x\nR,0,\nL,1,y\nR,1,z\n"))
    assert len(trials) == trials.n_answered.sum() == 4


def test_ids_stay_as_typed(csv):
    trials = brc.read_trials(csv("subject,action,reward\n007,L,1\n7,R,0\nNA,L,1\n"))
    assert sorted(trials.subjects) == ["007", "7", "NA"]
    assert trials.select(["007"]).to_dataframe().action.tolist() == ["L"]
    close = brc.read_trials(csv("subject,action,reward\n1,L,1\n1.0,R,0\n1.1,L,1\n1.10,L,1\n"))
    assert len(close.subjects) == 4


def test_subjects_covariates_are_matched_by_label():
    trials = brc.read_trials(
        frame(subject=["B", "A"], action=[1, 2], reward=[0, 1]),
        subject_covariates=frame(subject=["C", "A", "B"], age=[99, 20, 60]),
    )
    assert trials.subject_covariates.age.to_dict() == {"A": 20, "B": 60}


@pytest.mark.parametrize("listed", [["A"], ["A", "B", "B"]])
def test_subjects_covariates_need_one_row_each(listed):
    with pytest.raises(InputError, match="one row for subject B"):
        brc.read_trials(
            frame(subject=["B", "A"], action=[1, 2], reward=[0, 1]),
            subject_covariates=frame(subject=listed, age=20),
        )


def test_covariates_are_sorted_into_levels():
    table = frame(subject=[1, 1, 1, 2], block=[1, 1, 2, 1], action=[1, 2, 1, 2], reward=0)
    trials = brc.read_trials(table.assign(age=[5, 5, 5, 7], size=[3, 3, 6, 3], rt=[1, 2, 3, 4]))
    assert list(trials.subject_covariates) == ["age"]
    assert trials.block_covariates["size"].to_dict() == {(1, 1): 3, (1, 2): 6, (2, 1): 3}
    assert trials.covariates.rt.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(10))
def test_row_order_and_file_round_trip_change_nothing(seed, tmp_path):
    table, _ = ragged_table(seed, offers=True)
    table.sample(frac=1, random_state=seed).to_csv(tmp_path / "shuffled.csv", index=False)
    read = brc.read_trials(tmp_path / "shuffled.csv").to_dataframe()
    pd.testing.assert_frame_equal(read, brc.read_trials(table).to_dataframe())
    pd.testing.assert_frame_equal(read, brc.read_trials(read).to_dataframe())
    assert read.trial.tolist() == table.trial.tolist()
    np.testing.assert_array_equal(read.reward, table.reward)


@pytest.mark.parametrize(
    ("encoding", "separator", "newline"),
    [("utf-8-sig", ",", "\r\n"), ("utf-16", "\t", "\r\n"), ("cp1252", ";", "\n")],
)
def test_files_as_spreadsheets_save_them(csv, encoding, separator, newline):
    text = "Participant,Choice,Outcome\nJosé, L ,1\nJosé,R,0.5\n\n"
    path = csv(text.replace(",", separator).replace("\n", newline), encoding=encoding)
    read = brc.read_trials(path).to_dataframe()
    assert read[["subject", "action", "reward"]].values.tolist() == [
        ["José", "L", 1],
        ["José", "R", 0.5],
    ]


@pytest.mark.parametrize("trial", [None, [1, 2, 3, 4], [1, 1, 1, 1]])
def test_repeated_block_labels_are_never_merged(trial):
    table = frame(phase=list("xxyy"), block=[1, 2, 1, 2], action=[1, 2, 1, 2], reward=1)
    table = table if trial is None else table.assign(trial=trial)
    with pytest.raises(InputError, match="both columns"):
        brc.read_trials(table)
    assert brc.read_trials(table, block=["phase", "block"]).blocks.tolist() == [
        "x/1",
        "x/2",
        "y/1",
        "y/2",
    ]


def test_duplicated_rows_name_the_subject():
    table, _ = ragged_table(0)
    with pytest.raises(InputError, match="Subject s1 has the same trial number twice"):
        brc.read_trials(pd.concat([table, table[table.subject == "s1"]]))


@pytest.mark.parametrize(
    ("real", "code"),
    [
        ([1, 2, 3], -1),
        ([1, 2, 3], 99),
        ([1, 2, 3], 0),
        ([0, 1], -1),
        ([-1, 1], -99),
        ([-1, 1], 0),
        (["1", "2", "space"], -1),
        ([1, 2, 3], "zzz"),
        (["L", "R"], "timeout"),
    ],
)
def test_an_undeclared_miss_code_is_questioned(real, code):
    table = frame(
        action=real * 20 + [code] * 2,
        reward=np.repeat([1, 0], [10 * len(real), 10 * len(real) + 2]),
    )
    with pytest.raises(InputError, match=rf"'{code}'.*missed=.*actions option"):
        brc.read_trials(table)
    assert brc.read_trials(table, missed=[code]).task.actions == tuple(real)
    assert brc.read_trials(table, actions=[*real, code]).answered.all()


@pytest.mark.parametrize("actions", [[0, 1], [-1, 1], [-1, 0, 1], [0, 1, 2, 3], list(range(1, 10))])
def test_ordinary_action_codes_are_not_questioned(actions):
    table = frame(
        action=actions * 9, reward=np.random.default_rng(0).integers(2, size=9 * len(actions))
    )
    assert brc.read_trials(table).task.actions == tuple(actions)


def test_minus_one_is_a_real_loss():
    trials = brc.read_trials(frame(action=[1, 2, 1], reward=[-1, 0, 1]))
    assert trials.reward.tolist() == [-1, 0, 1]
    assert not trials.task.graded


@pytest.mark.parametrize("cells", [",", "NA,NA", "NaN,0", ",0"])
def test_an_empty_response_is_a_miss(csv, cells):
    trials = brc.read_trials(csv(f"trial,action,reward\n1,1.0,1\n2,{cells}\n3,2.0,0\n"))
    assert trials.answered.tolist() == [True, False, True]
    assert trials.task.actions == (1, 2)


def test_no_response_can_be_a_response(csv):
    path = csv("stim,keys,reward\n" + "f,space,1\nf,None,1\ng,None,-1\ng,space,0\n" * 40 + ",,\n")
    trials = brc.read_trials(path, action="keys")
    assert (len(trials), trials.n_answered[0], trials.task.actions) == (160, 160, ("None", "space"))
    # pandas turns None into NaN, which leaves the same table ambiguous.
    with pytest.raises(InputError, match="no-go"):
        brc.read_trials(pd.read_csv(path), action="keys")


def test_instruction_rows_are_not_misses(csv):
    path = csv("kind,s,a,r\nintro,,,\n" + "trial,1,2,0\nfeedback,,,\ntrial,2,1,1\n" * 90)
    trials = brc.read_trials(path, state="s", action="a", reward="r")
    assert len(trials) == trials.n_answered[0] == 180
    assert any("Left out 91 rows" in note for note in trials.notes)


def test_ways_to_give_available_actions_agree():
    table = frame(action=[1, 3], reward=[0, 1], left=[1, 3], right=[2, 2], both=["1|2", "2|3"])
    table = table.assign(has1=[1, 0], has2=[True, True], has3=[0, 1], lists=[[1, 2], [2, 3]])
    for available in "both", "lists", ["left", "right"], {1: "has1", 2: "has2", 3: "has3"}:
        trials = brc.read_trials(table, available=available)
        assert trials.available.tolist() == [[True, True, False], [False, True, True]]
    with pytest.raises(InputError, match="not among the available"):
        brc.read_trials(table, available="right")


@pytest.mark.parametrize("actions", [[0, 1], [1, 2], ["L", "R"]])
def test_accuracy_is_not_taken_for_the_correct_action(actions):
    rng = np.random.default_rng(0)
    right = rng.random(200) < 0.7
    table = frame(action=rng.choice(actions, 200), reward=1 * right, correct=1 * right)
    trials = brc.read_trials(table)
    assert trials.correct is None
    assert any("kept as a covariate" in note for note in trials.notes)
    with pytest.raises(InputError, match="name the best action"):
        brc.read_trials(table, correct="correct")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "not a table"),
        ("action,reward\n", {}, "holds no trials"),
        ("key,reward\n1,1\n", {}, "no action column.*'key'"),
        ("action,reward\n1,1\n", {"state": "cue"}, "no column 'cue'"),
        ("action,reward\n1,1\n2,\n", {}, "'reward' is empty in row 3 of trials.csv"),
        ("action;reward\n1;1\n2;1,250\n", {}, "'1,250' in row 3.*decimal=','"),
        ("action,reward\n1,1\n2,inf\n", {}, "finite"),
        ("action,reward\n1,1,9\n2,0\n", {}, "Row 2 of trials.csv has more cells"),
        ("action,reward,reward\n1,1,0\n2,0,0\n", {}, "Two different columns"),
        ("subject,state,action,reward\n1,1,1,1\n,1,2,0\n", {}, "'subject' is empty in row 3"),
        ("subjID,participant,action,reward\n1,1,1,1\n", {}, "Both .* subject option"),
        ("action,reward\n1,1\n1,0\n", {}, "only action"),
        ("action,reward\n1,1\n3,0\n", {"actions": [1, 2]}, "'3' in row 3.*not among"),
        ("action,reward\n1,1\n2,5\n", {"reward_range": (0, 1)}, "outside the declared range"),
        ("action,reward\n1,1\n2,5\n", {"outcomes": [0, 1]}, "not among the declared outcomes"),
        ("action,reward\n1,1\n2,0\n", {"condition": "reward"}, "outcome of the trial"),
        ("action,reward\n1,1\n2,0\n", {"condition": "drug"}, "no condition 'drug'"),
        (
            "action,reward\n1,1\n2,0\n",
            {"state": "action", "action": "action"},
            "both the action and the state",
        ),
        (
            "state,action,reward\n1,1,1\n2,2,0\n",
            {"reward_table": {1: [1, 0]}},
            "no row for state 2",
        ),
    ],
)
def test_faults_are_named(csv, text, options, message):
    with pytest.raises(InputError, match=message):
        brc.read_trials(csv(text), **options)


@pytest.mark.parametrize("seed", range(60))
def test_a_damaged_file_gives_trials_or_a_message(seed, csv):
    rng = np.random.default_rng(seed)
    table = ragged_table(seed, rewards="binary", trials=(2, 5))[0].astype(object)
    for _ in range(rng.integers(1, 4)):
        junk = rng.choice(["", "NA", "None", "-1", "1e400", "x", "1,5", " ", "=1+1", "0"])
        table.iloc[rng.integers(len(table)), rng.integers(table.shape[1])] = junk
    try:
        trials = brc.read_trials(csv(table.to_csv(index=False)))
    except InputError:
        return
    assert len(trials) == len(table) or any("Left out" in note for note in trials.notes)
    assert np.isfinite(trials.reward[trials.answered]).all()


def test_reading_leaves_the_users_table_alone():
    table, _ = ragged_table(0)
    before = table.copy()
    trials = brc.read_trials(table)
    pd.testing.assert_frame_equal(table, before)
    table.loc[:, "reward"] = 0.0
    np.testing.assert_array_equal(trials.reward, before.reward)


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], [1, 2]])
def test_accuracy_in_the_actions_own_coding_is_not_taken_for_the_correct_action(labels):
    rng, labels = np.random.default_rng(0), np.array(labels)
    state, right = rng.integers(2, size=200), rng.random(200) < 0.7
    paid = rng.random(200) < np.where(right, 0.6, 0.4)
    table = frame(state=state, action=labels[np.where(right, state, 1 - state)], reward=1 * paid)
    assert brc.read_trials(table.assign(correct=labels[1 * right])).correct is None
    assert brc.read_trials(table.assign(correct=labels[state])).correct is not None


def test_a_reversal_is_not_taken_for_accuracy():
    best, right = np.repeat([0, 1, 0, 1], 30), np.random.default_rng(0).random(120) < 0.8
    table = frame(action=np.where(right, best, 1 - best), reward=1 * right, correct=best)
    np.testing.assert_array_equal(brc.read_trials(table).correct, best)
    with pytest.raises(InputError, match="pay less"):
        brc.read_trials(table.assign(correct=1 - best), correct="correct")


def test_a_stimulus_that_nobody_answers_is_neither_dropped_nor_missed_unasked(csv):
    text = "stimulus,action,reward\n" + "a.png,1,1\nb.png,2,0\n" * 20 + "a.png,,\n"
    assert len(brc.read_trials(csv(text))) == 41
    with pytest.raises(InputError, match=r"'well done' is never answered.*row 43"):
        brc.read_trials(csv(text + "well done,,\n"))
    declared = brc.read_trials(csv(text + "c.png,,\n"), missed=[""])
    assert (len(declared), declared.n_answered[0]) == (42, 40)


def test_a_subjects_misses_do_not_depend_on_who_else_is_read():
    table = frame(
        subject=list("pppq"), state=list("xzxz"), action=[1, None, 2, 1], reward=[1, None, 0, 1]
    )
    together = brc.read_trials(table)
    alone = brc.read_trials(table[:3], task=together.task, missed=[""])
    assert alone.action.tolist() == together.select("p").action.tolist() == [0, -1, 1]


def test_actions_with_several_points_are_labels():
    trials = brc.read_trials(frame(action=["1.2.3", "1.2.4"], reward=[0, 1]))
    assert trials.task.actions == ("1.2.3", "1.2.4")


def test_na_is_an_empty_cell_among_numbers_but_not_among_ids(csv):
    header = "subject,state,action,reward\nNA,1,1,1\nNA,2,2,0\n"
    assert len(brc.read_trials(csv(header + "NA,NA,NA,NA\n"))) == 2
    with pytest.raises(InputError, match="'state' is empty in row 4"):
        brc.read_trials(csv(header + "NA,NA,1,1\n"))
    assert len(brc.read_trials(csv("subject,action,reward\nNA,1,1\nNA,,\nNA,2,0\n"))) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trial,action,reward\n1,go,1\n2,,0\n3,go,-1\n", "no-go"),
        ("subject,action,reward\n" + "1,L,1\n1,,\n1,R,0\n1,,\n" * 10, "empty in 20 of 40 rows"),
        ('action,reward,note\n1,1,"odd\n2,0,\n1,1,\n2,0,odd"\n1,0,\n', "quotation mark in row 2"),
        ("trial,action,reward\n1,1,1\n2,2,0\n3", "cut short"),
        ("id,action,reward\n" + "".join(f"{n},{n % 2},1\n" for n in range(20)), "every row"),
        ("action,reward\nleft,1\nright,0\nLEFT,1\n", "letter case"),
    ],
)
def test_what_would_be_misread_is_refused(csv, text, message):
    with pytest.raises(InputError, match=message):
        brc.read_trials(csv(text))


def test_a_block_that_resumes_its_numbering_later_is_not_merged():
    table = frame(block=np.repeat([1, 2, 1, 2], 10), action=[1, 2] * 20, reward=1)
    with pytest.raises(InputError, match="returns to a block"):
        brc.read_trials(table.assign(trial=table.groupby("block").cumcount()))


def test_a_continuous_column_is_no_condition():
    table = frame(action=[1, 2] * 100, reward=1, rt=np.linspace(0, 1, 200))
    with pytest.raises(InputError, match="bins"):
        brc.read_trials(table, condition="rt")


def test_columns_may_be_numbered():
    table = pd.DataFrame([[1, 1, 0.1], [2, 2, 0.0]]).astype({2: "float32"})
    assert len(brc.read_trials(table, block=0, action=1, reward=2, outcomes=[0, 0.1]).blocks) == 2
