"""What the trade-off and the comparison say about groups, in a few lines of text."""

import pandas as pd
import xarray as xr

from bayesrc.errors import listing
from bayesrc.information.groups import gaps
from bayesrc.results import name_problems
from bayesrc.workflow.text import sentence, table

DECISIVE = 0.95


def tradeoff_group_lines(placed: xr.Dataset) -> list[str]:
    """Describe the groups in a result of `tradeoff`. There are no lines if it has none."""
    if "group" not in placed.attrs:
        return []
    lines = [f"Trade-off by {placed.attrs['group']}, with {placed.attrs['ci_prob']:.0%} intervals"]
    for measure in "complexity", "bias":
        if placed[measure].isnull().all():
            lines.append(sentence(f"No subject has a {measure}, so the groups have none."))
        elif not placed[f"{measure}_sd"].fillna(0).any() and not placed[measure].fillna(0).any():
            lines.append(sentence(f"Every subject's {measure} is zero, so groups cannot differ."))
        elif measure == "complexity":
            lines += _measure(placed, measure)
        else:
            lines.append(sentence("Excess bias is bias less an equally accurate optimal agent's."))
            lines += _measure(placed, "excess_bias")
    return [*lines, *map(sentence, gaps(placed))]


def comparison_group_lines(compared: xr.Dataset) -> list[str]:
    """Describe the families, groups and conditions in a result of `compare`, if it has any."""
    lines = []
    for variable, describe in (
        ("family_pxp", _families),
        ("group_pxp", _groups),
        ("condition_pxp", _conditions),
    ):
        if variable in compared.data_vars:
            lines += ["", *describe(compared)]
    return lines[1:]


def _measure(placed: xr.Dataset, measure: str) -> list[str]:
    units = placed[measure].attrs.get("units")
    ends = {"_lower": "lower", "_upper": "upper"}
    name = measure.replace("_", " ")
    heading = f"{name} ({units})" if units else name
    means = _frame(placed, f"group_{measure}", {"": heading, **ends, "_n": "subjects"})
    differences = _frame(
        placed, f"{measure}_difference", {"": "difference", **ends, "_p_positive": "P(> 0)"}
    )
    above, below = (
        placed[f"{measure}_difference_lower"] > 0,
        placed[f"{measure}_difference_upper"] < 0,
    )
    verdicts = [
        f"The interval for {name} lies {side} zero for {_contrasts(found)}."
        for side, found in (("above", above), ("below", below))
        if found.any()
    ]
    if not verdicts:
        verdicts.append(f"The data do not decide whether the groups differ in {name}.")
    elif above.size > 1:
        verdicts += [] if (above | below).all() else ["The data do not decide the rest."]
        verdicts.append("Unlike the report's findings, these are not adjusted for their number.")
    return [table(means), table(differences), sentence(" ".join(verdicts))]


def _contrasts(chosen: xr.DataArray) -> str:
    named = []
    for row in chosen:
        if row.any():
            at = "".join(f" at {dim} {listing(row[dim][row].to_numpy())}" for dim in row.dims)
            named.append(f"{row.contrast.item()}{at}")
    return "; ".join(named)


def _frame(placed: xr.Dataset, name: str, headings: dict[str, str]) -> pd.DataFrame:
    """A row for each group or contrast, at each level if there are any."""
    frame = pd.DataFrame(
        {heading: placed[name + suffix].to_series() for suffix, heading in headings.items()}
    )
    if frame.index.nlevels == 1:
        return frame.rename_axis(None)
    condition = frame.index.names[1]
    return frame.set_axis([f"{label} at {condition} {level}" for label, level in frame.index])


def _families(compared: xr.Dataset) -> list[str]:
    frame = compared[["family_frequency", "family_pxp"]].to_dataframe()
    frame = frame.set_axis(["frequency", "PXP"], axis=1)
    frame["models"] = [
        listing(compared.model[compared.model_family == name].to_numpy()) for name in frame.index
    ]
    verdict = (
        f"The most frequent family is {frame.PXP.idxmax()}."
        if frame.PXP.max() > DECISIVE
        else f"The data do not decide: no family has a PXP above {DECISIVE}."
    )
    return ["Families of models", table(frame), sentence(verdict)]


def _groups(compared: xr.Dataset) -> list[str]:
    share = compared.groups_share_probability.item()
    if share < 1 - DECISIVE:
        verdict = "The groups differ in how often each model occurs"
    elif share <= DECISIVE:
        verdict = "The data do not decide whether the groups share frequencies of models"
    else:
        verdict = "The groups share frequencies of models"
    frame = _selections(compared, "group").assign(subjects=compared.group_size.to_numpy())
    return [
        f"Models by {compared.attrs['group']}",
        table(frame),
        sentence(f"{verdict} (probability of sharing: {share:.3f})."),
    ]


def _conditions(compared: xr.Dataset) -> list[str]:
    condition, pxp = compared.attrs["condition"], compared.same_model_pxp.item()
    if pxp > DECISIVE:
        verdict = f"Most subjects keep one model across {condition}"
    elif pxp < 1 - DECISIVE:
        verdict = f"Most subjects change model with {condition}"
    else:
        verdict = f"The data do not decide whether most subjects keep one model across {condition}"
    lines = [
        f"Models by {condition}",
        table(_selections(compared, "condition")),
        sentence(
            f"{verdict} (keeping one has frequency {compared.same_model_frequency.item():.3f} and "
            f"PXP {pxp:.3f})."
        ),
    ]
    problems = compared.condition_problem[compared.condition_included].to_series()
    first = problems[problems != ""].groupby(level="subject").first()
    if named := name_problems(xr.DataArray(first.reindex(compared.subject, fill_value=""))):
        lines.append(sentence(f"Do not trust the evidence at some level for {named}."))
    if len(left_out := compared.subject[~compared.condition_included].to_numpy()):
        lines.append(
            sentence(f"Left out for lack of evidence at some level: subject {listing(left_out)}.")
        )
    return lines


def _selections(compared: xr.Dataset, role: str) -> pd.DataFrame:
    """A row for each group or level, with each model's frequency and PXP."""
    parts = [
        compared[f"{role}_{name}"].to_pandas().add_suffix(f" {heading}")
        for name, heading in (("frequency", "frequency"), ("pxp", "PXP"))
    ]
    return pd.concat(parts, axis=1)
