"""The result of `analyze` in a few lines of text."""

import json
from itertools import product

import pandas as pd
import xarray as xr

from bayesrc.errors import listing
from bayesrc.results import name_problems
from bayesrc.workflow.text import sentence, table

_DECISIVE_PXP = 0.95
_MEANINGS = {"M0": "tau = 0", "M1": "tau free", "M2": "tau = 1"}


def summarize(results: xr.DataTree) -> str:
    """Describe the result of `analyze`, or a `results.nc` opened with `xarray.open_datatree`."""
    sections = _data(results), _tradeoff(results), _posterior(results), _comparison(results)
    return "\n\n".join("\n".join(section) for section in sections)


def _data(results: xr.DataTree) -> list[str]:
    return [
        "Data",
        *map(sentence, [f"{results.attrs['trials']}.", *json.loads(results.attrs["notes"])]),
    ]


def _tradeoff(results: xr.DataTree) -> list[str]:
    placed = results["tradeoff"].to_dataset()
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
    means = by_subject(results["posterior"].to_dataset().mean(("chain", "draw")))
    quartiles = means.quantile([0.5, 0.25, 0.75]).T.set_axis(["median", "25%", "75%"], axis=1)
    diagnostics = results["diagnostics"].to_dataset()
    converged = int((diagnostics.r_hat <= 1.01).sum())
    lines = [
        "Posterior means under M1, across subjects",
        sentence(
            f"Model: {results.attrs['policy'].replace('-', ' ')}, {results.attrs['policy_reason']}."
        ),
        table(quartiles),
        sentence(f"R-hat is at most 1.01 for {converged:,} of {len(means):,} subjects."),
    ]
    if named := name_problems(diagnostics.problem):
        lines.append(sentence(f"Do not trust the posterior of {named}."))
    return lines


def _comparison(results: xr.DataTree) -> list[str]:
    compared = results["comparison"].to_dataset()
    frame = compared[["frequency", "pxp"]].to_dataframe().rename(columns={"pxp": "PXP"})
    frame["best for"] = best_models(compared).value_counts().reindex(frame.index, fill_value=0)
    best = frame.PXP.idxmax()
    frame.index = [f"{name} ({_MEANINGS[name]})" for name in frame.index]
    verdict = (
        f"{best} ({_MEANINGS[best]}) is the most frequent model."
        if frame.PXP.max() > _DECISIVE_PXP
        else f"The data do not decide: no model has a PXP above {_DECISIVE_PXP}."
    )
    lines = [
        "Model comparison",
        table(frame),
        sentence(
            f"{verdict} These models ask whether choices follow recent choice frequencies. They do "
            "not test policy compression itself: where P*(a) is near uniform, optimal agents "
            "select M0."
        ),
    ]
    for name in compared.model.to_numpy():
        if named := name_problems(compared.problem.sel(model=name, drop=True)):
            lines.append(sentence(f"Do not trust the evidence for {name} of {named}."))
    if not compared.included.all():
        left_out = compared.subject[~compared.included].to_numpy()
        lines.append(sentence(f"Left out for lack of evidence: subject {listing(left_out)}."))
    return lines


def by_subject(dataset: xr.Dataset) -> pd.DataFrame:
    """One row a subject, with a column such as "beta[3]" for each level of a variable."""
    columns = {}
    for name, variable in dataset.data_vars.items():
        values = variable.transpose("subject", ...)
        flat = values.to_numpy().reshape(len(values), -1).T
        levels = product(*(values[dim].to_numpy() for dim in values.dims[1:]))
        for labels, column in zip(levels, flat, strict=True):
            columns[f"{name}[{', '.join(map(str, labels))}]" if labels else name] = column
    return pd.DataFrame(columns, dataset.indexes["subject"])


def best_models(compared: xr.Dataset) -> pd.Series:
    """The model with the highest evidence, for each subject who has evidence for all."""
    return compared.log_evidence.to_pandas().dropna().idxmax(axis=1)
