import runpy
from pathlib import Path

import pytest
import xarray as xr
from matplotlib.figure import Figure

import bayesrc as brc
from bayesrc import tasks
from bayesrc.models import KnownValues

SCRIPT = Path(__file__).parents[2] / "analyses" / "calibration.py"
pytestmark = pytest.mark.filterwarnings("ignore:.*Kept, though in doubt")


def test_the_study_at_a_reduced_size(capsys):
    status = runpy.run_path(str(SCRIPT))["main"](["--replicates", "40", "--small"])
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split("|")[-2].strip() for row in rows] == ["Yes"] * 4 + ["No"]
    assert status == 0


def test_only_the_log_likelihood_shows_a_posterior_that_misses_what_choices_say(tmp_path):
    """A huge pseudo-count makes τ all but inert, so its posterior is its prior."""
    task = tasks.FixedBandit(means=(1, 0), trials=60, blocks=1)
    deaf, player = KnownValues(beta=0, pseudo_count=1e4), KnownValues(beta=0)
    with pytest.warns(brc.ResultWarning, match="ranks of log-likelihood are not uniform"):
        result = brc.calibrate(deaf, task, simulated_by=player, replicates=80)
    assert result.passed.to_series().to_dict() == {"tau": True, "log-likelihood": False}
    outside = ((result.ecdf < result.lower) | (result.ecdf > result.upper)).any("fraction")
    assert list(outside) == [False, True]

    result.to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    opened = xr.load_dataset(tmp_path / "result.nc")
    assert "Failed: at a family-wise 1%" in brc.summarize(opened)
    axes = brc.plot_calibration(opened, Figure().subplots(1, 2))
    assert ["failed" in ax.get_title() for ax in axes] == [False, True]


def test_a_likelihood_that_nothing_moves_is_calibrated():
    task = tasks.FixedBandit(means=(0.5, 0.5), trials=5, blocks=1)
    assert brc.calibrate(KnownValues(tau=0), task, replicates=30).attrs["passed"]
