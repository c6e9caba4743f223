"""Results that releases wrote, of a few example subjects and cut to ten draws.

Beside each is the summary that its release printed.
"""

from pathlib import Path

import pytest
import xarray as xr

import bayesrc as brc
from bayesrc.results import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_format_opens_and_reads_as_it_did(version):
    path = STORED / f"format_{version}.nc"
    with xr.open_datatree(path) as results:
        assert results.load().attrs["format_version"] == version
        assert f"{brc.summarize(results)}\n" == path.with_suffix(".txt").read_text("utf-8")
        assert (
            brc.group_summary(results).tau.sel(statistic="n") == results["posterior"].subject.size
        )
