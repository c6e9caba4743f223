"""Every script behind docs/papers.md, at a reduced size on simulated data."""

import ast
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bayesrc as brc
from bayesrc.models import DeltaRule
from bayesrc.planning import BeliefBandit
from bayesrc.tasks import SetSizeLearning

sys.path.append(str(Path(__file__).parents[2]))

from analyses.papers import __main__ as command
from analyses.papers import agents, extension
from analyses.papers.page import DOCS, Page
from analyses.papers.run import Run

# Studies this small leave some parameters at a limit or unidentified.
pytestmark = pytest.mark.filterwarnings("ignore::bayesrc.errors.ResultWarning")
SOURCES = sorted(Path(command.__file__).parent.glob("*.py"))


def tables_of(folder):
    """By name, the cells of each row, without the heading."""
    text = (folder / "papers.md").read_text("utf-8")
    return {
        name: {
            label: cells
            for label, *cells in (
                line[2:-2].split(" | ") for line in table.strip().splitlines()[2:]
            )
        }
        for name, table in re.findall(r"<!-- table: (\w+) -->(.*?)<!-- end -->", text, re.S)
    }


def leading(cell):
    return float(cell.split()[0].replace("−", "-"))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("papers")
    command.main(["--reduced", "--out", str(folder)])
    return folder


def test_the_scripts_write_every_table_and_figure_of_the_page(written):
    # Simulated subjects have no published results to agree with.
    assert [name for name, rows in tables_of(written).items() if not rows] == ["agreement"]
    text = (written / "papers.md").read_text("utf-8")
    assert not re.search(r"\bnan\b", text)
    shown = {written / path for path in re.findall(r"\]\((figures/.*?)\)", text)}
    assert shown == set(written.rglob("*.png"))


def test_the_manual_holds_every_table_and_small_figures():
    assert all(tables_of(DOCS).values())
    assert max(path.stat().st_size for path in (DOCS / "figures/papers").iterdir()) < 80_000


@pytest.mark.parametrize("study", ["Collins", "Steyvers"])
def test_the_centred_window_finds_a_tau_of_one_where_it_is_zero(written, study):
    tables, row = tables_of(written), f"{study}, τ = 0 agents"
    assert list(map(leading, tables["windows"][row])) == pytest.approx([1, 0], abs=0.2)
    assert [cell[:2] for cell in tables["selections"][row]] == ["M2", "M0"]


def test_the_stand_ins_tau_is_recovered(written):
    collins, _, steyvers, _ = map(leading, tables_of(written)["smoothing"]["5"])
    assert (collins, steyvers) == pytest.approx((0.3, 0), abs=0.15)
    assert min(map(leading, tables_of(written)["recovery"]["New simulations"])) > 0.8


@pytest.mark.parametrize("study", ["Collins", "Steyvers"])
def test_the_bias_beyond_the_agents_is_shown(written, study):
    rows = "people", "Eq. 6 agents", "people less agents"
    people, optimal, excess = (
        leading(tables_of(written)["bias"][f"{study}, {r}"][1]) for r in rows
    )
    assert excess == pytest.approx(people - optimal, abs=0.0016)


def test_optimal_agents_earn_what_people_do_with_less_bias():
    # With two stimuli one action never pays, and only optimal agents know to leave it alone.
    task, params = SetSizeLearning(set_sizes=[2], visits=30), {"beta": 2, "learning_rate": 0.4}
    people = brc.simulate(DeltaRule(tau=0), task, params, subjects=8)
    theirs, matched = (
        brc.tradeoff(trials)[["reward", "bias", "optimal_bias"]].to_pandas().mean()
        for trials in (people, agents.optimal(people))
    )
    assert matched.reward == pytest.approx(theirs.reward, abs=0.03)
    assert matched.bias == pytest.approx(theirs.optimal_bias, abs=0.015)
    assert matched.bias < theirs.bias - 0.03


def test_the_matched_policy_satisfies_equation_6():
    p_state, values = np.array([0.5, 0.3, 0.2]), np.eye(3)
    policy = agents.policy_that_earns(0.85, p_state, values)
    assert p_state @ policy.diagonal() == pytest.approx(0.85)
    ratios = np.log(policy / (p_state @ policy))
    betas = (ratios.diagonal()[:, None] - ratios)[values == 0]
    assert np.ptp(betas) < 1e-2 < betas.min()


def test_without_planning_alpha_acts_as_a_higher_price_of_complexity():
    bandit = BeliefBandit(3, range(4), 4)
    found = [
        extension.worth_paying(extension.second_choice(bandit, alpha, 1), (2 * (1 + 4 * alpha),))
        for alpha in (0.1, 5)
    ]
    # Each first reward r then makes staying better by 2·(r − 1.5) logits, and P(stay) is a half.
    stay = 1 / (1 + np.exp(-2 * (np.arange(4) - 1.5)))
    expected = np.log(2) + np.mean(stay * np.log(stay) + (1 - stay) * np.log(1 - stay))
    assert [at.complexity.item() for at in found] == pytest.approx([expected] * 2, abs=1e-6)
    assert found[0].repeat_modulation == pytest.approx(stay[2:].mean() - stay[:2].mean(), abs=1e-4)


def test_stored_results_are_reused_but_never_across_sizes(tmp_path):
    def result(reduced, value):
        return Run(reduced, tmp_path).result("x", xr.Dataset, {"value": value}).value.item()

    assert [result(True, 1), result(True, 2), result(False, 3)] == [1, 1, 3]


@pytest.mark.parametrize("arguments", [["--reduced"], ["--reduced", "--out", str(DOCS)], ["fig7"]])
def test_the_command_keeps_simulations_and_mistakes_out_of_the_manual(arguments, monkeypatch):
    monkeypatch.setattr(command, "Page", None)
    with pytest.raises(SystemExit, match="2"):
        command.main(arguments)


def test_a_table_without_a_place_on_the_page_is_an_error(tmp_path):
    with pytest.raises(LookupError, match="no marker"):
        Page(tmp_path).table("unheard of", {"row": {"column": "1"}})


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_scripts_use_only_the_public_api(path):
    public = "bayesrc", "bayesrc.modeling", "bayesrc.models", "bayesrc.planning", "bayesrc.tasks"
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == 0:
            assert node.module in public or not node.module.startswith("bayesrc")
        if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
            assert node.attr == "__name__" or ast.unparse(node.value) == "self"
