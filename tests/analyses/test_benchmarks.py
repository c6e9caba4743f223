"""The benchmark's peers compute what bayesrc does, and its table owns up when they do not."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import bayesrc as brc


@pytest.fixture
def peers(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "analyses" / "benchmarks")
    return lambda name: importlib.import_module(f"peers.{name}")


@pytest.fixture(scope="module")
def trials():
    example = brc.load_dataset("example")
    return example.select(example.subjects[:3])


def test_the_numpy_peer_has_our_likelihood_and_its_gradient(peers, trials):
    study = peers("studies").delta_rule(trials)
    points = np.random.default_rng(0).normal(size=(3, 3))
    ours = study.our_loglik(points)
    for subject, objective in enumerate(peers("with_scipy").in_numpy(study)):
        point = points[:, subject]
        value, slopes = objective(point)
        steps = 1e-6 * np.eye(3)
        numeric = [(objective(point + h)[0] - objective(point - h)[0]) / 2e-6 for h in steps]
        assert -value == pytest.approx(ours[subject], rel=1e-10)
        np.testing.assert_allclose(slopes, numeric, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"), [("delta_rule", {}), ("known_values", {"merged": True})]
)
def test_the_jax_peer_has_our_hierarchical_density(peers, trials, name, options):
    jax = pytest.importorskip("jax")
    study = getattr(peers("studies"), name)(trials, **options)
    posterior = peers("studies").Posterior(study, np.arange(study.n_slots) == 0)
    form, point = peers("jax_models").forms(study.lanes)[0], 3 * posterior.start(0)
    density = jax.jit(lambda groups: peers("with_jax").log_density(posterior, form, point, groups))
    found = density(study.lanes.by_length())
    assert float(found) == pytest.approx(posterior.our_log_density(point), rel=1e-10)


def test_the_table_takes_the_fastest_peer_and_shows_faults(peers):
    judging, table = peers("judging"), peers("table")
    rng = np.random.default_rng(0)
    ours, same, shifted = (
        peers("ours").Draws(rng.normal(mean, 1, (1, 2, 500, 4)), 0) for mean in (0, 0, 0.5)
    )
    sides = [
        judging.Side("bayesrc", 1, 2, 1000),
        judging.Side("Brief", 5, 10, 50, checks=[judging.same_means(same, ours)]),
        judging.Side("Efficient", 20, 40, 400, checks=[judging.same_means(shifted, ours)]),
        judging.Side("Missing", note="absent: it is not installed"),
    ]
    about = {"row": "a", "work": "A", "data": "B", "target": 100, "machine": "C"}
    summary = table.markdown([about | table.record(sides)]).splitlines()[2]
    assert "| Efficient, 20 ESS/s | 50× | 100×, missed |" in summary
    assert summary.endswith("| Efficient DISAGREES (means, largest z); Missing absent |")
