"""A fit, or a cross-validation, in a few lines of text."""

import json

import pandas as pd
import xarray as xr

from bayesrc.comparison.cross_validation import problems_by_subject
from bayesrc.errors import counted, listing
from bayesrc.plots.estimates import CI_PROB
from bayesrc.results import name_problems
from bayesrc.workflow import tables
from bayesrc.workflow.text import sentence, table

_MOST_CONTRASTS = 20
_METHODS = {
    "nuts": "Posterior means",
    "map": "MAP estimates",
    "mle": "Maximum-likelihood estimates",
}


def separate_lines(result: xr.DataTree) -> list[str]:
    """Subjects who were fitted separately."""
    lines = [f"{_METHODS[result.attrs['method']]} under {result.attrs['model']}, across subjects"]
    if "group_summary" not in result.children:
        sound = result["diagnostics"].to_dataset().problem == ""
        lines.append(table(quartiles(result["posterior"].to_dataset().where(sound))))
    else:
        lines.append(table(tables.group_values(result).rename_axis(None)))
    lines.append(sentence(result.attrs["verdict"]))
    if not result.attrs["trusted"]:
        lines.append(sentence("The table leaves out the subjects named."))
    return lines


def quartiles(posterior: xr.Dataset) -> pd.DataFrame:
    """Of subjects' posterior means."""
    means = tables.by_subject(posterior.mean(("chain", "draw")))
    return means.quantile([0.5, 0.25, 0.75]).T.set_axis(["median", "25%", "75%"], axis=1)


def hierarchy_lines(result: xr.DataTree) -> list[str]:
    """The verdict, the groups' values and spreads, and the contrasts."""
    values = tables.group_values(result).rename_axis(None).drop(columns="sd")
    formulas = json.loads(result.attrs["formula"])
    links = json.loads(result.attrs["links"])
    variable = values.index.str.partition("[").get_level_values(0)

    def having(suffix: str) -> pd.DataFrame:
        return values[variable.str.endswith(f"_{suffix}")]

    lines = [
        f"Hierarchical fit of {result.attrs['model']}, with {CI_PROB:.0%} intervals",
        sentence(result.attrs["verdict"]),
        *(sentence(f"{links[name]} {formula}") for name, formula in formulas.items()),
        "",
        sentence("A typical subject's values:"),
        table(having("group")),
        "",
        sentence("Spreads between subjects, on the scales of the formulas above:"),
        table(
            pd.concat(
                [
                    having("sd"),
                    values[(variable == "correlation") & bool(result.attrs["correlated"])],
                ]
            )
        ),
    ]
    if "contrasts" in result.children:
        found = tables.contrasts(result)[["mean", "lower", "upper", "p_positive"]]
        heading = "Contrasts:"
        if len(found) > _MOST_CONTRASTS:
            heading = f"Main contrasts, of {len(found):,} in all:"
            found = found[result["contrasts"].to_dataset().main.to_numpy()]
        clear = int(((found.lower > 0) | (found.upper < 0)).sum())
        lines += [
            "",
            sentence(heading),
            table(found.rename(columns={"p_positive": "P(> 0)"}).rename_axis(None)),
            sentence(
                f"Zero lies outside {clear} of {counted(len(found), 'interval')}. They are not "
                "adjusted for their number."
            ),
        ]
    return lines


def close_to_best(scored: xr.Dataset) -> list[str]:
    """The other models whose score is within two standard errors of the best."""
    behind = (scored.elpd_diff < -2 * scored.dse).to_numpy()
    return [str(name) for name in scored.model.to_numpy()[1:][~behind[1:]]]


def validation_lines(scored: xr.Dataset) -> list[str]:
    """The models' predictive scores, and whether the best is clearly so."""
    frame = scored[["elpd", "elpd_diff", "dse"]].to_dataframe()
    frame["refitted"] = scored.refitted.sum("point").to_numpy()
    unit, kind = scored.attrs["leave_out"], "a hierarchy" if scored.attrs["hierarchical"] else ""
    lines = [
        f"Cross-validation{kind and ' in '}{kind}, leaving out each of "
        f"{counted(scored.sizes['point'], unit)}",
        table(frame),
    ]
    close = close_to_best(scored)
    if (scored.problem != "").any():
        lines.append(sentence("Some scores are in doubt, so no model is named the best."))
    elif len(close):
        verdict = f"The data do not decide between {frame.index[0]} and {listing(close)}"
        lines.append(sentence(f"{verdict}: the difference is within two standard errors."))
    elif len(frame) > 1:
        lines.append(sentence(f"{frame.index[0]} predicts best, by more than two standard errors."))
    for model in frame.index:
        if named := name_problems(problems_by_subject(scored, model)):
            lines.append(sentence(f"Do not trust the score of {model} for {named}."))
    if lacking := int(scored.pointwise.isnull().any("model").sum()):
        lines.append(
            sentence(f"Left out for lack of some model's score: {counted(lacking, unit)}.")
        )
    return lines
