import pytest

from bayesrc.planning import BeliefBandit


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESRC_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def huys():
    return BeliefBandit(n_arms=8, rewards=range(10), horizon=8)
