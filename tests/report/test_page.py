import json
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from markupsafe import escape

import bayesrc as brc
from bayesrc.cli import main
from bayesrc.models import DeltaRule
from bayesrc.report.outline import findings
from bayesrc.report.page import report_files

STORED = sorted((Path(__file__).parents[1] / "workflow" / "stored").glob("*.nc"))
ANALYSIS = ["findings", "data", "tradeoff", "parameters", "comparison"]
ENDING = ["subjects", "methods"]


def sections(page):
    return re.findall(r'<section id="([\w-]+)"', page)


def written(results, folder):
    return brc.write_report(results, folder / "report.html", overwrite=True).read_text("utf-8")


def test_the_command_rebuilds_the_same_report_and_names_no_folder(agents, tmp_path, capsys):
    data, out = tmp_path / "private" / "study.csv", tmp_path / "out"
    data.parent.mkdir()
    agents(2).to_dataframe().to_csv(data, index=False)
    assert main(["analyze", str(data), "--out", str(out), "--seed", "4321"]) == 0
    page = (out / "report.html").read_text("utf-8")
    assert sections(page) == [*ANALYSIS, "checks", "diagnostics", *ENDING]
    assert tmp_path.name not in page
    fingerprint = brc.read_trials(data).fingerprint
    for recorded in "study.csv", "seed = 4321", fingerprint, "tau ~ Normal(0.5, 1)", "Hutter, M.":
        assert recorded in page

    assert main(["report", str(out)]) == 2
    capsys.readouterr()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        again = ["report", str(out / "results.nc"), "--out", str(tmp_path / "again"), "--json"]
        assert main(again) == 0
    facts = json.loads(capsys.readouterr().out)
    for name in facts["files"]:
        assert (tmp_path / "again" / name).read_bytes() == (out / name).read_bytes()
    assert len(facts["files"]) == 1 + page.count("<figure")
    assert escape(facts["findings"][0].partition(". ")[0]) in page


@pytest.mark.parametrize(
    ("broken", "lost", "kept"),
    [
        ("bayesrc.report.page.image", "report.html", "posterior_check.png"),
        ("matplotlib.figure.Figure.savefig", "posterior_check.png", "subjects.csv"),
    ],
)
def test_a_file_that_cannot_be_made_costs_no_results(
    agents, tmp_path, capsys, monkeypatch, broken, lost, kept
):
    def fail(*_, **__):
        raise ValueError("no ink")

    monkeypatch.setattr(broken, fail)
    agents(2).to_dataframe().to_csv(data := tmp_path / "study.csv", index=False)
    options = "--model", "DeltaRule", "--method", "map", "--posterior-check"
    assert main(["fit", str(data), "--out", str(out := tmp_path / "out"), *options]) == 1
    assert f"{lost} could not be made (ValueError: no ink)" in capsys.readouterr().err
    assert (out / kept).exists()
    assert not (out / lost).exists()
    monkeypatch.undo()
    assert main(["report", str(out)]) == 0


def test_a_check_that_cannot_be_made_costs_no_fit(agents, tmp_path, capsys, monkeypatch):
    def refuse(*_, **__):
        raise brc.InputError("There is no one to check.")

    monkeypatch.setattr("bayesrc.workflow.fitting.predictive_check", refuse)
    agents(2).to_dataframe().to_csv(data := tmp_path / "study.csv", index=False)
    options = "--model", "DeltaRule", "--method", "map", "--posterior-check"
    assert main(["fit", str(data), "--out", str(out := tmp_path / "out"), *options]) == 0
    assert "There is no posterior predictive check." in capsys.readouterr().out
    assert "There is no posterior predictive check." in (out / "report.html").read_text("utf-8")


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_earlier_results_get_the_sections_that_they_can_fill(stored, tmp_path):
    page = written(stored, tmp_path)
    assert {*ANALYSIS, "diagnostics", *ENDING} <= set(sections(page))
    if stored.name == "format_1.nc":
        assert "checks" not in sections(page)
        assert "bayesrc 0.1.0, built on PyMC (" in page


def test_each_kind_of_result_gets_its_own_sections(agents, tmp_path):
    trials, models = agents(3), {"M0": DeltaRule(tau=1), "$x^$": DeltaRule(tau=0)}
    for results, own in [
        (brc.tradeoff(trials), ["tradeoff"]),
        (brc.fit(DeltaRule(), trials, method="map", restarts=2), ["parameters", "diagnostics"]),
        (brc.compare(models, trials), ["comparison"]),
        (brc.cross_validate(models, trials, leave_out="subject"), ["cross-validation"]),
    ]:
        page = written(results, tmp_path)
        assert sections(page) == ["findings", "data", *own, *ENDING]
        # A user's own M0 is not that of the main job.
        assert "τ = 0" not in page


def test_a_subject_without_choices_is_named_wherever_they_are_left_out(agents, tmp_path):
    trials = agents(3)
    with pytest.warns(brc.ResultWarning):
        results = brc.analyze(trials.without(trials.subject == 1))
    page = written(results, tmp_path)
    for gap in "no bias, for 1 subject: 1 (no answered", "leaves out subject 1, for lack":
        assert gap in page
    assert not re.search(r"\bnan\b", page)


def test_figures_are_valid_files_with_labels_as_text(awkward):
    files = report_files(awkward)
    svg = ElementTree.fromstring(files["figures/parameter-beta.svg"])
    assert "$x^$, 薬 <b>x</b>" in svg.itertext()
    assert all(re.fullmatch(r"report\.html|figures/[\w-]+\.svg", name) for name in files)


def test_nothing_is_replaced_unasked(agents, tmp_path):
    placed, path = brc.tradeoff(agents(1)), tmp_path / "mine.html"
    path.write_text("mine")
    with pytest.raises(brc.InputError, match=r"already holds mine\.html"):
        brc.write_report(placed, path)
    assert path.read_text() == "mine"
    for results, message in [
        (path, "holds the results"),
        (tmp_path / "absent.nc", "no file"),
        (Path(__file__), "not a results.nc"),
        (placed[["bias"]], "no report of these results"),
        (np.zeros(3), "Expected a result"),
    ]:
        with pytest.raises(brc.InputError, match=message):
            brc.write_report(results, path, overwrite=True)
    assert findings(placed[["bias"]]) == []
    assert brc.write_report(placed, path, overwrite=True).read_text("utf-8") != "mine"
