import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import bayesrc as brc
from bayesrc import InputError
from bayesrc.trials import limits
from bayesrc.trials.files import delimited


def same(path, table, **options):
    read, expected = brc.read_trials(path, **options), brc.read_trials(table)
    pd.testing.assert_frame_equal(read.to_dataframe(), expected.to_dataframe(), check_like=True)
    assert read.fingerprint == expected.fingerprint
    return read


def records(table):
    return json.loads(table.to_json(orient="records"))


def nested_by_subject(table, path):
    people = [
        {"subject": label, "age": age, "trials": records(own.drop(columns=["subject", "age"]))}
        for (label, age), own in table.astype({"age": object}).groupby(["subject", "age"])
    ]
    path.write_text(json.dumps({"people": people}))


def zipped(table, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../export/all.csv", table.to_csv(index=False))
        archive.writestr("__MACOSX/._all.csv", b"\0\5\26\7")


WRITERS = {
    "commas.csv": lambda t, p: t.to_csv(p, index=False),
    "german.CSV": lambda t, p: t.to_csv(p, index=False, sep=";", decimal=",", encoding="cp1252"),
    "quoted_commas.csv": lambda t, p: t.to_csv(p, index=False, decimal=","),
    "unicode.txt": lambda t, p: t.to_csv(p, index=False, sep="\t", encoding="utf-16"),
    "mac.tsv": lambda t, p: t.to_csv(p, index=False, sep="\t", lineterminator="\r"),
    "bars.dat": lambda t, p: t.to_csv(p, index=False, sep="|"),
    "aligned.txt": lambda t, p: p.write_text(t.to_string(index=False), "utf-8"),
    "packed.csv.gz": lambda t, p: t.to_csv(p, index=False),
    "packed.zip": zipped,
    "book.xlsx": lambda t, p: t.to_excel(p, index=False, startrow=2, startcol=1),
    "columns.parquet": lambda t, p: t.to_parquet(p),
    "indexed.parquet": lambda t, p: t.set_index(["subject", "block"]).to_parquet(p),
    "records.json": lambda t, p: t.to_json(p, orient="records"),
    "columns.json": lambda t, p: t.to_json(p),
    "index.json": lambda t, p: t.to_json(p, orient="index"),
    "split.json": lambda t, p: t.to_json(p, orient="split", index=False),
    "lists.json": lambda t, p: p.write_text(json.dumps(t.to_dict("list"))),
    "nested.json": nested_by_subject,
    "lines.jsonl": lambda t, p: t.to_json(p, orient="records", lines=True),
    "jatos.txt": lambda t, p: p.write_text(
        "\n".join(own.to_json(orient="records") for _, own in t.groupby("subject"))
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_trials(study, tmp_path, name):
    WRITERS[name](study, tmp_path / name)
    same(tmp_path / name, study)


@pytest.mark.parametrize("categories", [2, 100])
def test_a_large_file_is_read_like_a_small_one(study, csv, monkeypatch, categories):
    monkeypatch.setattr("bayesrc.trials.text._MOST_CATEGORIES", categories)
    monkeypatch.setattr(delimited, "_CELLS_AT_ONCE", 36)
    study = study[study.subject != "Zoë"]
    same(csv(study.to_csv(index=False, quoting=1) + "\n\n"), study)
    for row in range(1, 10):
        lines = study.to_csv(index=False).splitlines()
        lines[row] += ",5,6"
        with pytest.raises(InputError, match=f"Row {row + 1} of trials.csv has more cells"):
            brc.read_trials(csv("\n".join(lines)))


@pytest.fixture
def numeric(study):
    codes = {name: pd.factorize(study[name])[0] + 1.0 for name in ("subject", "state", "action")}
    return study.assign(**codes).assign(action=lambda t: t.action.where(t.action > 0))


def save_old(path, variables):
    savemat(path, variables, do_compression=True)


def save_hdf5(path, variables):
    import hdf5storage

    hdf5storage.savemat(str(path), variables, store_python_metadata=False)


def struct_array(rows):
    array = np.empty((1, len(rows)), [(name, object) for name in rows[0]])
    for at, row in enumerate(rows):
        array[0, at] = tuple(row.values())
    return array


def vectors(table):
    return {name: column.to_numpy(float) for name, column in table.items()}


LAYOUTS = {
    "vectors": vectors,
    "struct": lambda t: {"data": vectors(t), "settings": {"keys": np.array([70.0, 74.0])}},
    "named matrix": lambda t: {"m": t.to_numpy(float), "names": np.array(t.columns, object)},
    "struct for each trial": lambda t: {"data": struct_array(t.astype(float).to_dict("records"))},
    "struct for each subject": lambda t: {
        "data": struct_array(
            [
                vectors(own.drop(columns="subject")) | {"age": float(own.age.iloc[0])}
                for _, own in t.groupby("subject")
            ]
        )
    },
}


@pytest.mark.parametrize("save", [save_old, save_hdf5])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_matlab_layouts_give_the_same_trials(numeric, tmp_path, save, layout):
    save(tmp_path / "data.mat", LAYOUTS[layout](numeric))
    trials = brc.read_trials(tmp_path / "data.mat")
    assert trials.fingerprint == brc.read_trials(numeric).fingerprint


def test_a_matrix_without_names_has_numbered_columns(tmp_path):
    savemat(tmp_path / "m.mat", {"m": np.array([[5, 1, 0], [5, 2, 1], [6, 2, 0]])})
    with pytest.raises(InputError, match="has: '1', '2', '3'"):
        brc.read_trials(tmp_path / "m.mat")
    trials = brc.read_trials(tmp_path / "m.mat", subject=1, action=2, reward=3)
    assert (trials.n_answered.tolist(), trials.reward.tolist()) == ([2, 1], [0, 1, 0])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"choice": np.ones((3, 4)), "reward": np.ones((3, 4))}, "which way the trials run"),
        ({"choice": [1, 2, 1], "reward": [0, 1, 1], "block": [1, 2]}, "'block' has 2 values for 3"),
        ({"note": "hello"}, "no matrix, struct or vectors"),
    ],
)
def test_matlab_data_that_make_no_table_are_explained(tmp_path, variables, message):
    savemat(tmp_path / "m.mat", variables)
    with pytest.raises(InputError, match=message):
        brc.read_trials(tmp_path / "m.mat")


def test_the_sheet_with_trials_is_found_and_several_need_a_word(study, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["pilot"], "by": ["lab"]}).to_excel(book, sheet_name="About")
        study.to_excel(book, sheet_name="Data", index=False)
    same(path, study)
    with pd.ExcelWriter(path) as book:
        for label, own in study.groupby("subject"):
            own.drop(columns="subject").to_excel(book, sheet_name=label, index=False)
    with pytest.raises(InputError, match=r"'007', '7', 'Zoë'.*sheet='\*'"):
        brc.read_trials(path)
    same(path, study, sheet="*")
    assert len(brc.read_trials(path, sheet="7")) == 12
    with pytest.raises(InputError, match="no sheet 'Data'"):
        brc.read_trials(path, sheet="Data")


def test_rows_around_the_table_are_left_out_on_record(study, csv):
    header, *rows = study.to_csv(index=False).splitlines()
    lines = ["Reward and choice, study 2", "subject,all", "", header, *rows[:12], "  ", header]
    lines += [*rows[12:], ",,,,,,,", "Total,54,126,,,9000,,", "Exported by: the lab"]
    left_out = same(csv("\r\n".join(lines)), study).left_out
    assert left_out.groupby("reason").row.apply(list).to_dict() == {
        "above the header": [1, 2, 3],
        "empty": [17, 43],
        "a repeat of the header": [18],
        "a footer": [44, 45],
    }
    assert set(left_out.file) == {"trials.csv"}


def test_a_row_is_named_as_a_spreadsheet_numbers_it(csv):
    with pytest.raises(InputError, match=r"'x': see row 5 of trials\.csv"):
        brc.read_trials(csv('Title\n\naction,reward,note\n1,1,"two\nlines"\n2,x,\n'))


def test_stray_spaces_and_separate_accents_make_no_new_label(csv):
    text = 'subject, action, reward,\nZoe\u0308 \0, "a, b", 1,\n\u00a0Zoë,c ,0,\n'
    trials = brc.read_trials(csv(text))
    assert (list(trials.subjects), trials.task.actions) == (["Zoë"], ("a, b", "c"))
    assert trials.covariates.empty


@pytest.mark.parametrize(
    ("cells", "other", "options", "expected"),
    [
        (["1,250", "0,5"], "x", {}, [1.25, 0.5]),
        (["1,250", "0.5"], "x", {}, [1250, 0.5]),
        (["1,250", "1"], "0,31", {}, [1.25, 1]),
        (["1,250", "1"], "0.31", {}, [1250, 1]),
        (["1,250", "1"], "x", {"decimal": ","}, [1.25, 1]),
        (["1.250", "1"], "0.31", {}, [1.25, 1]),
        (["1.250", "1"], "0,31", {"decimal": ","}, [1250, 1]),
        (["1.250,5", "1\u00a0250"], "x", {}, [1250.5, 1250]),
        (["−1", "+1e2"], "x", {}, [-1, 100]),
        (["TRUE", "false"], "x", {}, [1, 0]),
    ],
)
def test_numbers_are_read_as_the_file_writes_them(csv, cells, other, options, expected):
    text = f"action;reward;rt\nL;{cells[0]};{other}\nR;{cells[1]};{other}\n"
    assert brc.read_trials(csv(text), **options).reward.tolist() == expected


def test_ids_and_lists_among_covariates_stay_text(csv):
    trials = brc.read_trials(csv("action;reward;code;pair\nL;1;01;1,1\nR;0;02;1,10\n"))
    assert trials.covariates.to_dict("list") == {"code": ["01", "02"], "pair": ["1,1", "1,10"]}


def test_labels_in_exponent_notation_are_numbers(tmp_path):
    rows = [[1, 1], [2, 0], [-1, 0]]
    np.savetxt(tmp_path / "t.txt", rows, header="action reward", comments="")
    assert brc.read_trials(tmp_path / "t.txt", missed=[-1]).task.actions == (1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action;reward\nL;2.000\nR;1\n", "decimal mark or a thousands mark"),
        ("action\treward\trt\nL\t1.250\t0,3\nR\t1\t0,4\n", "decimal mark or a thousands"),
        ("participant,action,reward\n,L,1\n,R,0\n", "'participant' is empty in every row"),
        ("1,2,0\n2,1,1\n", "no header"),
        ("1,L,1\ntrial,action,reward\n2,R,0\n", "below rows that look like trials"),
        ("action,reward\nL,1\nR,0,5\n", "Row 3 of trials.csv has more cells"),
        ("action,reward\nL,1\nR,0,5,6\n", "Row 3 of trials.csv has more cells"),
        ("action,reward\nL,1,5,6\nR,0\n", "Row 2 of trials.csv has more cells"),
        ('action,reward\nL,1\n"R,0\nL,1\n', "quotation mark in row 3"),
        ("trial action reward rt\n1 1 0 2\n2   0 3\n3 2 1 1\n", "Row 3 .* fewer cells"),
        ("action,reward\nL,1\nR,0\n" * 2, "header comes again in row 4.*subject=''"),
        ("action,reward\nL,1\n\nR,0\n", "whether the empty row 3"),
        ('[{"action": 1,\n "reward": }]', "line 2, column 12"),
        ("state,action,reward\n" + "sun,1,1\n" * 5 + "Sun,2,0\n", "'Sun' in row 7"),
    ],
)
def test_ambiguous_or_damaged_text_is_explained(csv, text, message):
    with pytest.raises(InputError, match=message):
        brc.read_trials(csv(text))


@pytest.mark.parametrize("name", ["book.xlsx", "columns.parquet", "packed.zip", "packed.csv.gz"])
def test_half_a_file_is_called_damaged(study, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](study, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        brc.read_trials(path)


@pytest.mark.parametrize("name", ["big.csv", "big.csv.gz", "big.zip", "big.xlsx"])
def test_sizes_are_limited_as_unpacked(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MOST_BYTES", 10_000)
    content, path = b"action,reward\n" + b"L,1\nR,0\n" * 2000, tmp_path / name
    if name.endswith((".zip", ".xlsx")):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("big.csv", content)
    else:
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    with pytest.raises(InputError, match="GB, which is the limit"):
        brc.read_trials(path)


def test_a_parquet_file_is_measured_before_it_is_read(study, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 100)
    study.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="more than 100 cells"):
        brc.read_trials(tmp_path / "t.parquet")


@pytest.mark.parametrize("save", [save_old, save_hdf5])
def test_a_matlab_file_is_limited_as_unpacked(tmp_path, monkeypatch, save):
    path = tmp_path / "m.mat"
    save(path, {"data": {"choice": np.tile([1.0, 2.0], 10_000), "reward": np.zeros(20_000)}})
    assert len(brc.read_trials(path)) == 20_000
    monkeypatch.setattr(limits, "MOST_BYTES", 100_000)
    with pytest.raises(InputError, match=r"m\.mat, unpacked, holds more than"):
        brc.read_trials(path)


@pytest.mark.parametrize("name", ["titled.xls", "titled.ods"])
def test_older_and_open_workbooks_are_read(name):
    trials = brc.read_trials(Path(__file__).parent / "workbooks" / name)
    table = trials.to_dataframe()
    assert table.subject.tolist() == ["007", "007", "Zoë", "Zoë"]
    assert (table.action.tolist(), table.reward.tolist()) == ([1, 2, 2, 1], [1.125, 0, -1, 0])
    assert trials.left_out.row.tolist() == [1]


def test_a_merged_cell_holds_for_each_of_its_rows(study, tmp_path):
    indexed = study.set_index(["subject", "block", "trial"])
    indexed.to_excel(tmp_path / "book.xlsx", merge_cells=True)
    same(tmp_path / "book.xlsx", study)


@pytest.mark.parametrize("orient", ["index", "columns"])
def test_rows_keyed_by_number_keep_their_order(tmp_path, orient):
    table = pd.DataFrame({"action": [1, 2] * 6, "reward": range(12)})
    path = tmp_path / "t.json"
    path.write_text(json.dumps(json.loads(table.to_json(orient=orient)), sort_keys=True))
    assert brc.read_trials(path).reward.tolist() == list(range(12))
    table[::-1].to_json(path, orient=orient)
    assert brc.read_trials(path).reward.tolist() == list(range(12))[::-1]


TWO_TRIALS = [{"action": "L", "reward": 1}, {"action": "R", "reward": 0}]


@pytest.mark.parametrize(("outer", "inner"), [("info", "subject"), ("participant", "id")])
def test_an_id_is_found_in_a_record_beside_the_trials(tmp_path, outer, inner):
    people = [{outer: {inner: name}, "trials": TWO_TRIALS} for name in ("2", "1", "bo")]
    (tmp_path / "t.json").write_text(json.dumps(people))
    assert list(brc.read_trials(tmp_path / "t.json").subjects) == ["1", "2", "bo"]


@pytest.mark.parametrize(
    "nested",
    [
        {"games": [{"block": number, "trials": TWO_TRIALS} for number in (1, 2)]},
        [{"games": [{"trials": TWO_TRIALS}] * 2}] * 2,
        {"run1": TWO_TRIALS, "run2": TWO_TRIALS},
    ],
)
def test_parts_that_look_like_blocks_are_not_taken_for_subjects(tmp_path, nested):
    (path := tmp_path / "t.json").write_text(json.dumps(nested))
    with pytest.raises(InputError, match=r"no subject column.*subject='part'"):
        brc.read_trials(path, sheet="*")
    trials = brc.read_trials(path, sheet="*", subject="", block="part")
    assert (len(trials.subjects), len(trials.blocks)) == (1, len(trials) / 2)
