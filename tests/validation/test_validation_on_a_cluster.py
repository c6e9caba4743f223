"""A real Dask cluster, whose worker is another process on this machine."""

import pymc as pm
import pytest
import xarray as xr

import bayesrc as brc
from bayesrc import tasks
from bayesrc.models import DeltaRule

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore:.*Kept, though in doubt")
TASK, PEOPLE = tasks.ReversingBandit(trials=40), {"tau": pm.Normal.dist(0, 0.3)}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (brc.recover_parameters, {}),
        (brc.power, {"difference": {"tau": 1}, "subjects": 3}),
        (brc.power, {"difference": {"tau": 1}, "subjects": 3, "method": "map"}),
    ],
)
def test_results_equal_the_local_ones(client, function, options):
    options = {"truths": PEOPLE, "replicates": 2, **options}
    with distributed.get_task_stream(client) as stream:
        there = function(DeltaRule(), TASK, **options, workers=client)
    xr.testing.assert_identical(there, function(DeltaRule(), TASK, **options))
    assert len(stream.data) == 2
