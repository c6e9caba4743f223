"""Recovery, calibration, sensitivity and power in a few lines of text."""

import pandas as pd
import xarray as xr

from bayesrc.errors import counted, listing
from bayesrc.results import flattened
from bayesrc.workflow.text import sentence, table

_METHODS = {"nuts": "posterior medians", "map": "MAP", "mle": "maximum likelihood"}
# A model is recovered if it wins for at least this share of its own subjects.
_RECOVERED = 0.8


def truth_lines(truths: xr.Dataset) -> list[str]:
    """A simulated study's true values."""
    values = pd.DataFrame(flattened(truths, ("subject",))).quantile([0.5, 0, 1]).T
    return [
        f"True values of {counted(truths.sizes['subject'], 'simulated subject')}",
        *_setting(truths),
        table(values.set_axis(["median", "lowest", "highest"], axis=1)),
    ]


def recovery_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each parameter."""
    names = "n", "correlation", "rank_correlation", "bias", "rmse", "coverage"
    return _frame(result, *names, "coverage_lower", "coverage_upper")


def recovery_lines(result: xr.Dataset) -> list[str]:
    """How close the estimates came, and how often the intervals held the truth."""
    frame, nominal = recovery_table(result), result.attrs["ci_prob"]
    shown = frame.iloc[:, 1:6].rename(columns={"correlation": "r", "rank_correlation": "rank r"})
    shown["its 95% interval"] = _ranges(frame.coverage_lower, frame.coverage_upper)
    pooled = " in a hierarchy" if result.attrs["hierarchical"] else ""
    lines = [
        f"Parameter recovery for {result.attrs['model']}, by "
        f"{_METHODS[result.attrs['method']]}{pooled}",
        *_setting(result, counted(result.sizes["replicate"], "simulated subject")),
        table(shown),
        sentence(f"Coverage is the share of {nominal:.0%} intervals that hold the truth."),
    ]
    if len(short := frame.index[frame.coverage_upper < nominal]):
        lines.append(sentence(f"It is clearly below {nominal:.0%} for {listing(short)}."))
    return [*lines, *_doubts(result)]


def confusion_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each pair of a true model and a fitted one."""
    return _frame(result, "confusion", "confusion_lower", "confusion_upper", "inversion", "pxp")


def confusion_lines(result: xr.Dataset) -> list[str]:
    """Which model wins for whose subjects."""
    frame = result.confusion.to_pandas().rename_axis("simulated by")
    own = pd.Series(frame.to_numpy().diagonal(), frame.index)
    frame["own PXP"] = result.pxp.to_numpy().diagonal()
    verdict = f"Every model wins for at least {_RECOVERED:.0%} of its own subjects."
    if len(weak := own.index[~(own >= _RECOVERED)]):
        verdict = (
            f"Fewer than {_RECOVERED:.0%} of its own subjects are recognised for {listing(weak)}. "
            "Own PXP is for those subjects taken as one group."
        )
    size = f"{counted(result.sizes['replicate'], 'simulated subject')} for each model"
    by = "BIC" if result.attrs["method"] == "bic" else "evidence"
    return [
        f"Model recovery: the share of subjects for whom each model has the best {by}",
        *_setting(result, size),
        table(frame),
        sentence(verdict),
        *_doubts(result),
    ]


def calibration_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each quantity."""
    return _frame(result, "n", "p_value", "adjusted_p_value", "passed")


def calibration_lines(result: xr.Dataset) -> list[str]:
    """Whether the truths' ranks are uniform."""
    frame, level = calibration_table(result), f"a family-wise {100 * result.attrs['level']:g}%"
    shown = frame[["p_value", "adjusted_p_value"]].map("{:.2g}".format)
    verdict = f"Passed: at {level}, no quantity's ranks differ from uniform."
    if not frame.passed.all():
        faulty = listing(frame.index[~frame.passed])
        verdict = f"Failed: at {level}, the ranks of {faulty} are not uniform."
    return [
        f"Calibration of {result.attrs['model']}",
        *_setting(result, counted(result.sizes["replicate"], "simulated subject")),
        table(shown.set_axis(["p", "adjusted p"], axis=1)),
        sentence(verdict),
        *_doubts(result),
    ]


def sensitivity_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each parameter, of each subject if they were fitted separately."""
    return _frame(result, "prior_sensitivity", "likelihood_sensitivity", "diagnosis")


def sensitivity_lines(result: xr.Dataset) -> list[str]:
    """What depends on the prior."""
    frame = sensitivity_table(result).set_axis(["prior", "likelihood", "diagnosis"], axis=1)
    lines = [f"Sensitivity to the prior and the likelihood under {result.attrs['model']}"]
    if "subject" in result.dims:
        by_parameter = frame.dropna().groupby("parameter", sort=False)
        counts = by_parameter.diagnosis.value_counts().unstack(fill_value=0)
        frame = by_parameter[["prior", "likelihood"]].median()
        frame = frame.join(counts.drop(columns="", errors="ignore"))
        size = counted(int(result.included.sum()), "subject")
        lines.append(sentence(f"Medians over {size}, and how many have each diagnosis:"))
    meaning = (
        f"An estimate depends on the prior where that sensitivity is {result.attrs['threshold']} "
        "or more. If the likelihood's is too, see whether the two pull it different ways."
    )
    return [*lines, table(frame), sentence(meaning), *_doubts(result)]


def power_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each parameter and pair of sizes."""
    names = "difference", "effect_size", "power", "power_lower", "power_upper"
    return _frame(result, *names, order=["parameter", "subjects", "trials"])


def power_lines(result: xr.Dataset) -> list[str]:
    """How often each difference is found, and how often one is found that is not there."""
    analysis = "Welch's test of MAP estimates" if result.attrs["method"] == "map" else "a hierarchy"
    lines = [
        f"Power for {result.attrs['model']}, by {analysis} with "
        f"{result.attrs['ci_prob']:.0%} intervals",
        *_setting(result, f"{counted(result.sizes['replicate'], 'replicate')} of each study"),
    ]
    for at in (result.difference != 0).to_numpy().nonzero()[0]:
        own = result.isel(parameter=at)
        first, second = own.typical.to_numpy()
        frame = _frame(own, "power", "power_lower", "power_upper")
        cells = frame.power.map("{:.2f} (".format) + _ranges(frame.power_lower, frame.power_upper)
        grid = (cells + ")").unstack().rename(columns="{} trials".format)
        lines += [
            sentence(
                f"{own.scale.item()} differs by {own.difference.item():g}, which is "
                f"{abs(own.effect_size.item()):.2f} SD between subjects: typically {first:.3g} "
                f"against {second:.3g}. Power, with its 95% Monte Carlo interval:"
            ),
            table(grid.rename_axis("per group")),
        ]
    alike = result.power.isel(parameter=result.difference == 0).mean(("subjects", "trials"))
    if len(alike):
        rates = [f"{name} {rate:.2f}" for name, rate in alike.to_series().items()]
        lines.append(sentence(f"False alarms where the groups do not differ: {listing(rates)}."))
    return [*lines, *_doubts(result)]


def _frame(result: xr.Dataset, *names: str, order: list[str] | None = None) -> pd.DataFrame:
    return result[list(names)].reset_coords(drop=True).to_dataframe(order)


def _ranges(lower: pd.Series, upper: pd.Series) -> pd.Series:
    return (lower.map("{:.2f} to ".format) + upper.map("{:.2f}".format)).where(lower.notna())


def _setting(result: xr.Dataset, size: str = "") -> list[str]:
    """The design, who played it, and where the truths and the rewards came from."""
    attrs = result.attrs
    player = attrs.get("simulated_by")
    by = f", played by {player}" if player not in (None, attrs.get("model")) else ""
    texts = f"Design: {attrs['design']}{by}{size and f'; {size}'}.", f"Truths: {attrs['truths']}."
    return [sentence(text) for text in (*texts, attrs["rewards"]) if text]


def _doubts(result: xr.Dataset) -> list[str]:
    return [
        sentence(text) for key in ("failures", "fit_verdict") if (text := result.attrs.get(key))
    ]
