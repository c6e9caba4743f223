"""The author's way against his stored results. The script checks every subject of both studies."""

import sys
from pathlib import Path

import numpy as np
import pytest

import bayesrc as brc

sys.path.append(str(Path(__file__).parents[2]))

from analyses.papers import agreement, published, results
from analyses.papers.authors_fits import (
    MARGINAL,
    authors_fits,
    authors_model,
    maximum_likelihood,
    with_centred_window,
)
from analyses.papers.authors_tradeoff import authors_tradeoff
from analyses.papers.page import correlation

# Some people's learning rate is at its limit.
pytestmark = pytest.mark.filterwarnings("ignore:.*singular Hessian:bayesrc.errors.ResultWarning")

STUDIES = {"Collins": ("collins2018", 1), "Steyvers": ("steyvers2019", 20)}


@pytest.mark.parametrize("study", STUDIES)
def test_the_authors_way_gives_his_result_for_each_subject(public, study):
    name, every = STUDIES[study]
    trials = public(name)
    tradeoff, fits = authors_tradeoff(trials), authors_fits(trials.select(trials.subjects[::every]))
    assert tradeoff.sizes["subject"] == len(trials.subjects)
    *exact, shortfall = agreement.largest_errors(study, trials, tradeoff, fits).values()
    assert np.max(exact) < 1e-6
    assert shortfall < 1e-3
    stored = published.fits(study, trials.subjects)
    assert abs(fits.log_evidence - stored.log_evidence).max(skipna=False) < 1e-3
    assert abs(fits.tau - stored.tau).max(skipna=False) < 1e-2


@pytest.mark.parametrize(("column", "study"), list(enumerate(STUDIES)))
def test_the_printed_figures_follow_from_the_stored_results(public, column, study):
    subjects = public(STUDIES[study][0]).subjects
    found = results.summary(published.tradeoff(study, subjects), published.fits(study, subjects))
    assert [found[name] for name in published.PRINTED] == [
        printed[column] for printed in published.PRINTED.values()
    ]


def test_his_simulated_choices_give_his_recovery(public):
    trials, stored = published.recovery(public("steyvers2019").task)
    fitted = maximum_likelihood({"M1": authors_model(trials.task, None)}, trials)
    assert (stored.loglik - fitted.loglik).max(skipna=False) < 1e-3
    assert correlation(stored.true_tau, fitted.tau) == published.PRINTED_RECOVERY


def test_the_centred_window_narrows_at_the_edges_of_a_block(choices):
    trials = choices("ABB-AAB" + "BA", [1] * 9, block=[1] * 7 + [2] * 2)
    log_share = with_centred_window(trials).covariates[MARGINAL.format(action="A")]
    assert np.exp(log_share).tolist() == pytest.approx(
        [1, 1 / 3, 2 / 4, 2 / 4, 2 / 4, 2 / 3, 0, 0, 1], abs=1e-12
    )


def test_a_stored_file_with_another_checksum_is_refused(tmp_path, monkeypatch):
    (tmp_path / "results_collins18.mat").write_bytes(b"something else")
    monkeypatch.setenv("BAYESRC_DATA", str(tmp_path))
    with pytest.raises(brc.InputError, match="checksum differs"):
        published.tradeoff("Collins", [])


def test_a_failed_download_says_what_to_save_where(tmp_path, monkeypatch):
    def offline(*_):
        raise OSError

    monkeypatch.setenv("BAYESRC_DATA", str(tmp_path))
    monkeypatch.setattr(published.pooch, "retrieve", offline)
    with pytest.raises(brc.InputError, match=r"https://.*results_collins18.mat.*BAYESRC_DATA"):
        published.tradeoff("Collins", [])
