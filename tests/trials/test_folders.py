import shutil

import pandas as pd
import pytest

import bayesrc as brc
from bayesrc import InputError


def split(study, name, by=("subject",), drop=("subject",)):
    return {name.format(*key): own.drop(columns=list(drop)) for key, own in study.groupby(list(by))}


def fingerprint(source, **options):
    return brc.read_trials(source, **options).fingerprint


@pytest.mark.parametrize("drop", [(), ("subject",)])
def test_a_file_for_each_subject_equals_one_table(study, folder, drop):
    litter = {"7.log": "0.1 EXP", "README.txt": "Hello", ".hidden.csv": "x", "~$7.xlsx": "x"}
    path = folder(split(study, "{}.csv", drop=drop) | litter)
    trials = brc.read_trials(path)
    assert trials.fingerprint == fingerprint(study)
    assert "Passed over 2 files: 7.log, README.txt." in trials.notes
    assert fingerprint(shutil.make_archive(path, "zip", path.parent, "study")) == fingerprint(study)


def test_files_may_differ_in_format_case_and_order_of_columns(study, folder):
    first, second, third = split(study, "{}").values()
    path = folder({"007.tsv": first, "7.csv": second.iloc[:, ::-1]})
    third.rename(columns=str.upper).to_parquet(path / "Zoë.parquet")
    assert fingerprint(path) == fingerprint(study)


def test_a_fault_names_its_file_and_row(study, folder):
    study.loc[14, "state"] = None
    with pytest.raises(InputError, match=r"row 4 of 7\.csv"):
        brc.read_trials(folder(split(study, "{}.csv")))


@pytest.mark.parametrize(
    ("content", "message"),
    [("key,points\n1,1\n", "no action or reward column"), ("", "is empty")],
)
def test_no_table_is_passed_over_unasked(study, folder, content, message):
    path = folder(split(study, "{}.csv") | {"pilot.csv": content})
    with pytest.raises(InputError, match=rf"{message}.*files='!pilot.csv'"):
        brc.read_trials(path)
    assert fingerprint(path, files="!pilot.csv") == fingerprint(study)


def test_a_copy_is_not_another_subject(study, folder):
    table = study[["action", "reward"]].dropna()
    with pytest.raises(InputError, match="is a copy of"):
        brc.read_trials(folder({"s1.csv": table, "s1 (1).csv": table}))


@pytest.mark.parametrize(
    ("name", "suggested", "pattern"),
    [
        ("{}_run{}.csv", "{subject}_run*", "{subject}_run{block}.csv"),
        ("{}/{}.csv", "{subject}/*", "{subject}/{block}.csv"),
    ],
)
def test_runs_are_not_taken_for_subjects(study, folder, name, suggested, pattern):
    path = folder(split(study, name, by=("subject", "block"), drop=("subject", "block")))
    with pytest.raises(InputError) as refusal:
        brc.read_trials(path)
    assert f"files={suggested!r}" in str(refusal.value)
    assert len(brc.read_trials(path, files=suggested, block="file").subjects) == 3
    assert fingerprint(path, files=pattern) == fingerprint(study)


@pytest.mark.parametrize("numbered", [True, False])
def test_whether_learning_goes_on_between_files_is_asked(study, folder, numbered):
    drop = ("subject", "block", *([] if numbered else ["trial"]))
    path = folder(split(study, "sub-{}_run-{}.csv", by=("subject", "block"), drop=drop))
    with pytest.raises(InputError, match=r"sub-7 has trials in both.*block=\['file'\]"):
        brc.read_trials(path, files="sub-7_*")
    assert len(brc.read_trials(path, block=["file"]).blocks) == 6
    going_on = {"trial": ["run", "trial"]} if numbered else {"block": "subject"}
    joined = brc.read_trials(path, **going_on).select("sub-7").to_dataframe()
    assert joined.trial.tolist() == list(range(1, 13))
    assert joined.rt.equals(study.rt[12:24].reset_index(drop=True))


def test_bids_events_take_subjects_runs_and_participants(study, folder):
    name = "sub-{0}/func/sub-{0}_task-learn_run-0{1}_events.tsv"
    files = split(study, name, by=("subject", "block"), drop=("subject", "block", "age"))
    files["derivatives/sub-7/sub-7_task-learn_events.tsv"] = study
    files["task-learn_events.json"] = '{"reward": {"Description": "points"}}'
    files["participants.tsv"] = pd.DataFrame(
        {"participant_id": ["sub-Zoë", "sub-7", "sub-9", "sub-007"], "age": [60, 35, None, 20]}
    )
    trials = brc.read_trials(folder(files), block="run")
    assert trials.subject_covariates.age.to_dict() == {"sub-007": 20, "sub-7": 35, "sub-Zoë": 60}
    assert (len(trials), len(trials.blocks), trials.n_answered.sum()) == (36, 6, 34)


def test_mentioning_the_subjects_column_does_not_take_its_role_away(study, folder):
    path = folder(
        split(study.assign(participant=study.subject), "file{}.csv", drop=["subject", "trial"])
    )
    trials = brc.read_trials(path, block="participant", rows="participant != 7")
    assert (list(trials.subjects), len(trials.blocks)) == (["007", "Zoë"], 2)


def test_a_column_called_file_keeps_its_meaning(study, folder):
    path = folder(split(study.rename(columns={"state": "file"}), "{}.csv"))
    assert fingerprint(path, state="file") == fingerprint(study)


def test_subjects_covariates_come_from_any_format(study, tmp_path):
    people = pd.DataFrame({"Participant": ["Zoë", "7", "007"], "age": [60, 35, 20]})
    people.to_excel(tmp_path / "people.xlsx", index=False, startrow=1)
    joined = fingerprint(study.drop(columns="age"), subject_covariates=tmp_path / "people.xlsx")
    assert joined == fingerprint(study)


def test_a_folder_without_tables_says_what_it_has(folder):
    with pytest.raises(InputError, match=r"holds no table\. It has: s1\.psydat"):
        brc.read_trials(folder({"s1.psydat": "x"}))
