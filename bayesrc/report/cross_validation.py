"""Which model predicts the blocks or subjects that it was not fitted to."""

from collections.abc import Iterator

from bayesrc.comparison.cross_validation import problems_by_subject
from bayesrc.errors import counted
from bayesrc.plots.comparison import cross_validation_figure
from bayesrc.report.blocks import Block, Cell, Finding, Notes, Picture, Section, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import cell, joined, number
from bayesrc.results import name_problems
from bayesrc.workflow.fit_text import close_to_best


def findings(study: Study) -> Iterator[Finding]:
    if (scored := study.cross_validation) is None or scored.sizes["model"] < 2:
        return
    (best, second, *_), unit = scored.model.to_numpy(), scored.attrs["leave_out"]
    support = (
        f"{best} leads {second} by {number(abs(scored.elpd_diff.values[1]))} nats, with a standard "
        f"error of {number(scored.dse.values[1])}."
    )
    if (scored.problem != "").any():
        claim = "Cross-validation names no model, because some scores failed their checks."
        yield Finding("caution", claim)
    elif close := close_to_best(scored):
        claim = f"Cross-validation does not decide between {joined([best, *close])}."
        yield Finding("undecided", claim, f"{support} A verdict takes two standard errors.")
    else:
        yield Finding(
            "found", f"The model {best} best predicts a {unit} that is left out.", support
        )


def section(study: Study) -> Section | None:
    if (scored := study.cross_validation) is None:
        return None
    frame = scored[["elpd", "se", "elpd_diff", "dse"]].to_dataframe()
    rows: list[list[Cell | str]] = [
        [str(name), *(cell(value, 1) for value in values), cell(refits, 0)]
        for (name, *values), refits in zip(
            frame.itertuples(), scored.refitted.sum("point").to_numpy(), strict=True
        )
    ]
    unit, caption = (
        scored.attrs["leave_out"],
        "Each model's score less the best, with one standard error.",
    )
    blocks: list[Block] = [
        f"Each of {counted(scored.sizes['point'], unit)} is left out in turn and predicted from "
        "the rest. The score is the expected log predictive density (ELPD), and higher is better.",
        [Picture("cross-validation", caption, lambda _: cross_validation_figure(scored))],
        Table(
            "Scores in nats, with standard errors.",
            ["Model", "ELPD", "SE", "Less the best", "SE of that", "Refitted"],
            rows,
        ),
    ]
    doubts = [
        f"{model}: {named}."
        for model in frame.index
        if (named := name_problems(problems_by_subject(scored, model)))
    ]
    if lacking := int(scored.pointwise.isnull().any("model").sum()):
        doubts.append(f"Left out for lack of some model's score: {counted(lacking, unit)}.")
    return Section(
        "Cross-validation", [*blocks, *([Notes(doubts, "Scores in doubt")] * bool(doubts))]
    )
