import re
import shutil

import pandas as pd
import pytest
import xarray as xr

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


@pytest.mark.parametrize("renamed", [["action", "reward"], ["action", "reward", "state"]])
def test_a_file_with_other_usual_names_is_not_read_as_misses_or_dropped(study, folder, renamed):
    files = split(study, "{}.csv")
    others = {"action": "response", "reward": "outcome", "state": "stim"}
    files["7.csv"] = files["7.csv"].rename(columns={name: others[name] for name in renamed})
    with pytest.raises(InputError, match=r"7\.csv has no column '(action|state)'.*'response'"):
        brc.read_trials(folder(files))


def test_one_file_does_not_settle_the_decimals_of_another_kind(folder):
    path = folder({"1.csv": "choice;reward\nf;1,250\n", "2.csv": "choice,reward\nj,0.5\n"})
    with pytest.raises(InputError, match="decimal mark or a thousands mark"):
        brc.read_trials(path)
    assert brc.read_trials(path, decimal=",").reward.tolist() == [1.25, 0.5]


def test_initials_are_no_footer_however_many_files_there_are(study, folder):
    own = study[study.subject == "7"]
    names = ["SD", *(f"p{number}" for number in range(12))]
    trials = brc.read_trials(folder({f"{name}.csv": own.assign(subject=name) for name in names}))
    assert (len(trials.subjects), len(trials.left_out)) == (13, 0)


@pytest.mark.parametrize("results", ["", "results/"])
def test_earlier_results_among_the_data_are_not_data(study, folder, results):
    written = {"trials.csv": study.assign(subject="sim" + study.subject), "subjects.csv": "a\n1\n"}
    path = folder(split(study, "{}.csv", drop=()) | {results + n: t for n, t in written.items()})
    listed = xr.Dataset(attrs={"files": "results.nc trials.csv subjects.csv"})
    listed.to_netcdf(path / results / "results.nc", engine="h5netcdf")
    assert fingerprint(path) == fingerprint(path, files="*.csv") == fingerprint(study)
    assert brc.read_trials(path, files="trials.csv").subjects[0] == "sim007"


@pytest.mark.parametrize("name", ["people.csv", "participants.tsv"])
def test_tables_named_by_other_options_may_lie_among_the_data(study, folder, name):
    beside = {name: study[["subject", "age"]].drop_duplicates()}
    beside["q.csv"] = "state,left,right\nsun,1,0\nmoon,0,1\n"
    path = folder(split(study, "{}.csv", drop=("subject", "age")) | beside)
    options = {"reward_table": path / "q.csv"}
    read = fingerprint(path, subject_covariates=str(path / name), **options)
    assert read == fingerprint(study, **options)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["s1_pre", "s1_post", "s2_pre", "s2_post"], "{subject}_*"),
        (["s1/may3", "s1/may4", "s2/may5", "s2/may6"], "{subject}/*"),
    ],
)
def test_visits_are_not_taken_for_subjects(folder, names, pattern):
    path = folder({f"{name}.csv": "action,reward\nL,1\nR,0\n" for name in names})
    with pytest.raises(InputError, match=re.escape(f"files={pattern!r}")):
        brc.read_trials(path)
    assert list(brc.read_trials(path, files=pattern, block="file").subjects) == ["s1", "s2"]
    assert len(brc.read_trials(path, subject="file").subjects) == 4


def test_a_file_without_trials_is_named(study, folder):
    path = folder(split(study, "{}.csv") | {"8.csv": study.drop(columns="subject")[:0]})
    assert "No trials in 1 table: 8.csv." in brc.read_trials(path).notes


def test_another_bids_task_is_left_out_by_one_pattern(study, folder):
    files = split(study, "sub-{0}/sub-{0}_task-learn_events.tsv")
    files |= {name.replace("learn", "faces"): "onset\tduration\n1\t2\n" for name in files}
    with pytest.raises(InputError, match=re.escape("files='!*_task-faces_*'")):
        brc.read_trials(folder(files))
    assert len(brc.read_trials(folder(files), files="!*_task-faces_*")) == 36
