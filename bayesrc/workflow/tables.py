"""Results as tables: a row a subject, a row a group value, or a row a contrast."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.comparison.cross_validation import problems_by_subject
from bayesrc.hierarchy.contrasts import contrasts as summarise_contrasts
from bayesrc.information.groups import MEASURES
from bayesrc.plots.estimates import CI_PROB, ENDS
from bayesrc.results import flattened


def subjects(results: xr.DataTree) -> pd.DataFrame:
    """The trade-off, estimates, diagnostics, evidence and problems, where the results have them."""
    groups = {name: child.to_dataset() for name, child in results.children.items()}
    parts = []
    if "diagnostics" in groups:
        parts.append(by_subject(groups["diagnostics"][["n_trials"]]))
    if "tradeoff" in groups:
        parts.append(by_subject(groups["tradeoff"].drop_vars("problem")))
    if "posterior" in groups:
        parts.append(by_subject(_estimates(groups["posterior"], groups.get("standard_error"))))
        checks = "r_hat", "ess_bulk", "divergences", "loglik", "bic", "diverged", "_identified"
        diagnostics = groups["diagnostics"]
        kept = [name for name in map(str, diagnostics) if name.endswith(checks)]
        parts.append(by_subject(diagnostics[kept]))
    if "comparison" in groups:
        compared = groups["comparison"]
        evidence = compared[[n for n in ("log_evidence", "error", "probability") if n in compared]]
        evidence = evidence.rename({"error": "evidence_error"} if "error" in evidence else {})
        parts.append(by_subject(evidence).assign(best_model=best_models(compared)))
    if "cross_validation" in groups:
        parts.append(scores_by_subject(groups["cross_validation"]))
    if "repeat_modulation" in groups:
        parts.append(by_subject(groups["repeat_modulation"][["repeat_modulation"]]))
    table = pd.concat(parts, axis=1).assign(problems=problems(results))
    return table.rename_axis("subject").reset_index()


def problems(results: xr.DataTree) -> pd.Series:
    """By subject, everything that should not be trusted, or an empty string."""
    parts = {"tradeoff": "frontier", "diagnostics": "posterior", "comparison": "evidence"}
    found = {said: results[name]["problem"] for name, said in parts.items() if name in results}
    if "cross_validation" in results.children:
        scored = results["cross_validation"].to_dataset()
        for model in scored.model.to_numpy():
            found[f"cross-validation[{model}]"] = problems_by_subject(scored, model)
    if not found:
        return pd.Series(dtype=object)
    named = pd.concat([by_subject(xr.Dataset({k: v})) for k, v in found.items()], axis=1)
    texts = [
        "; ".join(f"{part}: {why}" for part, why in zip(named, row, strict=True) if why)
        for row in named.fillna("").to_numpy()
    ]
    return pd.Series(texts, named.index)


def group_values(result: xr.DataTree) -> pd.DataFrame:
    """A hierarchy's group variables, or the means over subjects who were fitted separately."""
    if "group_summary" in result.children:
        summary = result["group_summary"].to_dataset()
        rows = pd.DataFrame(flattened(summary, ("statistic",)), summary.statistic.to_numpy()).T
        return rows.astype({"n": int}).rename_axis("name")
    draws = flattened(result["posterior"].to_dataset().drop_dims("subject"), ("chain", "draw"))
    summaries = {
        name: (x.mean(), x.std(), *np.quantile(x, ENDS))
        for name, x in draws.items()
        if not np.isnan(x).any()
    }
    return pd.DataFrame(summaries, ["mean", "sd", "lower", "upper"]).T.rename_axis("name")


def contrasts(result: xr.DataTree) -> pd.DataFrame:
    """On the natural scale, and then on the scale on which the formulas are linear."""
    natural, link = (
        summarise_contrasts(result, scale=scale, ci_prob=CI_PROB).to_dataframe()
        for scale in ("natural", "link")
    )
    return natural.join(link.add_prefix("link_"))


def tradeoff_by_group(placed: xr.Dataset, pattern: str) -> pd.DataFrame:
    """The groups' means or differences, whose names are `pattern` with a measure filled in."""
    columns = {}
    for column in "mean", "lower", "upper", "p_positive":
        suffix = "" if column == "mean" else f"_{column}"
        names = [pattern.format(measure) for measure in MEASURES]
        found = xr.Dataset({name: placed[name + suffix] for name in names}).expand_dims("/one")
        columns[column] = {name: x[0] for name, x in flattened(found, ("/one",)).items()}
    return pd.DataFrame(columns).dropna(subset="mean")


def by_subject(dataset: xr.Dataset) -> pd.DataFrame:
    """One row a subject, with a column such as "beta[3]" for each level of a variable."""
    own = dataset[[name for name, values in dataset.items() if "subject" in values.dims]]
    return pd.DataFrame(flattened(own, ("subject",)), dataset.indexes["subject"])


def scores_by_subject(scored: xr.Dataset) -> pd.DataFrame:
    """Each subject's total of a cross-validation, with a column for each model."""
    totals = scored.pointwise.to_pandas().groupby(scored.subject.to_numpy()).sum(min_count=1)
    return totals.rename(columns=lambda model: f"elpd[{model}]")


def best_models(compared: xr.Dataset) -> pd.Series:
    """The model with the highest evidence, for each subject who has evidence for all."""
    return compared.log_evidence.to_pandas().dropna().idxmax(axis=1)


def _estimates(posterior: xr.Dataset, errors: xr.Dataset | None) -> xr.Dataset:
    """Means with the ends of their intervals, or point estimates with their standard errors."""
    summaries = {}
    for name, draws in posterior.data_vars.items():
        summaries[name] = draws.mean(("chain", "draw"), skipna=False)
        if errors is not None:
            summaries |= {f"{name}_se": errors[name]} if name in errors else {}
        else:
            ends = draws.quantile(ENDS, ("chain", "draw"), skipna=False).drop_vars("quantile")
            summaries[f"{name}_lower"], summaries[f"{name}_upper"] = ends
    return xr.Dataset(summaries)
