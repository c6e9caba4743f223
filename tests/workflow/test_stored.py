"""Results that earlier releases wrote. Each is three example subjects, cut to ten draws."""

from pathlib import Path

import xarray as xr

import bayesrc as brc

STORED = Path(__file__).parent / "stored"


def test_format_1_opens_and_reads_as_it_did():
    with xr.open_datatree(STORED / "format_1.nc") as results:
        assert results.attrs["format_version"] == 1
        assert f"{brc.summarize(results)}\n" == (STORED / "format_1.txt").read_text("utf-8")
        assert brc.group_summary(results).tau.sel(statistic="n") == 3
