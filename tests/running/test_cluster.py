"""A real Dask cluster of separate processes on this machine."""

import os
import signal
import warnings

import pymc as pm
import pytest
import xarray as xr

import bayesrc as brc
from bayesrc import checkpoints
from bayesrc.modeling import Memory, Model, Positive
from bayesrc.models import DeltaRule

distributed = pytest.importorskip("distributed")
MODELS = {"M0": DeltaRule(tau=0), "M1": DeltaRule()}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def trials(agents):
    return agents(4)


def same_there_as_here(client, function, *arguments, **keywords):
    with warnings.catch_warnings(), distributed.get_task_stream(client) as stream:
        warnings.simplefilter("ignore", brc.ResultWarning)
        there = function(*arguments, **keywords, workers=client)
        xr.testing.assert_identical(there, function(*arguments, **keywords))
    return len(stream.data)


def test_fits_and_evidence_equal_the_local_ones(client, trials):
    assert same_there_as_here(client, brc.fit, DeltaRule(), trials) == 4
    assert same_there_as_here(client, brc.compare, MODELS, trials) == 8


@pytest.mark.parametrize("hierarchical", [False, True])
def test_cross_validation_equals_the_local_one(client, trials, hierarchical):
    options = {"hierarchical": hierarchical, "leave_out": "subject", "largest_k": -9}
    models = {"M1": DeltaRule()}
    assert same_there_as_here(client, brc.cross_validate, models, trials, **options) == 4


def test_a_users_model_and_prior_travel_to_an_address(client, trials):
    class Averager(Model):
        beta, value = Positive(1, 1), Memory(per=("state", "action"), initial=0)

        def learn(self, trial):
            self.value = (self.value + trial.reward) / 2

        def logits(self):
            return self.beta * self.value

    model = Averager(beta=pm.Gamma.dist(2, 0.5))
    here = brc.fit(model, trials, method="map")
    there = brc.fit(model, trials, method="map", workers=client.scheduler.address)
    xr.testing.assert_identical(there, here)


def test_a_worker_killed_in_mid_run_changes_nothing(client, agents, monkeypatch):
    trials, before = agents(40), set(client.run(os.getpid).values())
    here = brc.fit(DeltaRule(), trials)

    def kill_after_the_first(self, unit, row):
        if unit == 0:
            os.kill(min(before), signal.SIGKILL)

    monkeypatch.setattr(checkpoints.Checkpoint, "add", kill_after_the_first)
    xr.testing.assert_identical(brc.fit(DeltaRule(), trials, workers=client), here)
    assert min(before) not in client.run(os.getpid).values()


@pytest.mark.parametrize("workers", ["two", ["a"], 1.5])
def test_what_is_no_cluster_is_refused(trials, workers):
    with pytest.raises(brc.InputError, match="workers must be"):
        brc.fit(DeltaRule(), trials, method="map", workers=workers)
