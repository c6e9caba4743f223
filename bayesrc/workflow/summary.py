"""Any result in a few lines of text."""

import json

import xarray as xr

from bayesrc.errors import InputError, listing
from bayesrc.results import kinds_of, name_problems
from bayesrc.workflow import validation_text
from bayesrc.workflow.check_text import summarize_check
from bayesrc.workflow.fit_text import hierarchy_lines, quartiles, separate_lines, validation_lines
from bayesrc.workflow.group_text import DECISIVE, comparison_group_lines, tradeoff_group_lines
from bayesrc.workflow.plan_text import explanation_lines, plan_lines
from bayesrc.workflow.tables import best_models
from bayesrc.workflow.text import sentence, table

_MEANINGS = {"M0": "tau = 0", "M1": "tau free", "M2": "tau = 1"}


def summarize(results: xr.DataTree | xr.Dataset) -> str:
    """Describe a result, and say which parts of it should not be trusted.

    It may come from `analyze`, `fit`, `tradeoff`, `compare`, `cross_validate`, `plan`,
    `predictive_check`, `compare_explanations` or any function that validates a design, or be a
    `results.nc` that xarray has opened.
    """
    if isinstance(results, xr.DataTree) and not results.children:
        results = results.to_dataset()
    if isinstance(results, xr.Dataset):
        parts = dict.fromkeys(kinds_of(results), results)
        if not parts and "simulated_by" in results.attrs:
            parts = {"truths": results}
        results = xr.DataTree.from_dict(parts)
    if not isinstance(results, xr.DataTree) or not (sections := _sections(results)):
        raise InputError("Expected a result, such as that of analyze, fit or compare.")
    return "\n\n".join("\n".join(section) for section in sections if section)


def _sections(results: xr.DataTree) -> list[list[str]]:
    parts, analysed = results.children, "policy" in results.attrs
    if "environment" in results.attrs:
        return [[summarize_check(results)]]
    sections = [_data(results)] if "trials" in results.attrs else []
    if "tradeoff" in parts:
        placed = parts["tradeoff"].to_dataset()
        sections += [_tradeoff(placed), tradeoff_group_lines(placed)]
    if "posterior" in parts and "diagnostics" in parts:
        plain = hierarchy_lines if results.attrs.get("hierarchical") else separate_lines
        sections.append(_posterior(results) if analysed else plain(results))
    if "comparison" in parts:
        compared = parts["comparison"].to_dataset()
        sections += [_comparison(compared, analysed), comparison_group_lines(compared)]
    writers = {
        "cross_validation": validation_lines,
        "plan": plan_lines,
        "explanations": explanation_lines,
        "truths": validation_text.truth_lines,
        "parameter_recovery": validation_text.recovery_lines,
        "model_recovery": validation_text.confusion_lines,
        "calibration": validation_text.calibration_lines,
        "sensitivity": validation_text.sensitivity_lines,
        "power": validation_text.power_lines,
    }
    sections += [
        lines(parts[name].to_dataset()) for name, lines in writers.items() if name in parts
    ]
    for name in "hierarchy", "prior_check", "posterior_check":
        sections += _sections(parts[name]) if name in parts else []
    return sections


def _data(results: xr.DataTree) -> list[str]:
    return [
        "Data",
        *map(sentence, [f"{results.attrs['trials']}.", *json.loads(results.attrs["notes"])]),
    ]


def _tradeoff(placed: xr.Dataset) -> list[str]:
    headings = {
        "complexity": f"complexity ({placed.complexity.attrs['units']})",
        "reward": "reward",
        "bias": "bias",
        "optimal_bias": "optimal agent's bias",
        "marginal_distance": "P*(a) from uniform",
    }
    means = placed[list(headings)].mean("subject").rename(headings)
    frame = (means if means.dims else means.expand_dims(subjects=["all"])).to_dataframe()
    lines = ["Trade-off, mean over subjects", table(frame.dropna(axis=1, how="all"))]
    if placed.bias.notnull().any():
        source = placed.attrs["rewards"]
        lines.append(sentence(f"Bias is the reward short of the frontier. Q(s, a) is {source}."))
    if named := name_problems(placed.problem):
        lines.append(sentence(f"The frontier is missing for {named}."))
    return lines


def _posterior(results: xr.DataTree) -> list[str]:
    diagnostics = results["diagnostics"].to_dataset()
    converged = int((diagnostics.r_hat <= 1.01).sum())
    lines = [
        "Posterior means under M1, across subjects",
        sentence(
            f"Model: {results.attrs['policy'].replace('-', ' ')}, {results.attrs['policy_reason']}."
        ),
        table(quartiles(results["posterior"].to_dataset())),
        sentence(
            f"R-hat is at most 1.01 for {converged:,} of {diagnostics.r_hat.size:,} subjects."
        ),
    ]
    if named := name_problems(diagnostics.problem):
        lines.append(sentence(f"Do not trust the posterior of {named}."))
    return lines


def _comparison(compared: xr.Dataset, analysed: bool) -> list[str]:
    frame = compared[["frequency", "pxp"]].to_dataframe().rename(columns={"pxp": "PXP"})
    frame["best for"] = best_models(compared).value_counts().reindex(frame.index, fill_value=0)
    if analysed:
        frame.index = [f"{name} ({_MEANINGS[name]})" for name in frame.index]
    verdict = (
        f"{frame.PXP.idxmax()} is the most frequent model."
        if frame.PXP.max() > DECISIVE
        else f"The data do not decide: no model has a PXP above {DECISIVE}."
    )
    if analysed:
        verdict += (
            " These models ask whether choices follow recent choice frequencies. They do not test "
            "policy compression itself: where P*(a) is near uniform, optimal agents select M0."
        )
    lines = ["Model comparison", table(frame), sentence(verdict)]
    for name in compared.model.to_numpy():
        if named := name_problems(compared.problem.sel(model=name, drop=True)):
            lines.append(sentence(f"Do not trust the evidence for {name} of {named}."))
    if not compared.included.all():
        left_out = compared.subject[~compared.included].to_numpy()
        lines.append(sentence(f"Left out for lack of evidence: subject {listing(left_out)}."))
    return lines
