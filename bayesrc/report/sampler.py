"""Whether the fits can be trusted."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from bayesrc.errors import counted
from bayesrc.inference.convergence import LARGEST_R_HAT, LEAST_ESS
from bayesrc.plots.sampler import plot_convergence
from bayesrc.report.blocks import Block, Cell, Finding, Picture, Section, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import cell
from bayesrc.results import name_problems


def findings(study: Study) -> Iterator[Finding]:
    if study.hierarchy is not None and not study.hierarchy.attrs["trusted"]:
        claim = "The hierarchical fit failed its checks, so no conclusion is drawn from it."
        yield Finding("caution", claim, study.hierarchy.attrs["verdict"])
    if study.fit is not None and not study.attrs.get("hierarchical") and not study.sound.all():
        failed, named = (
            (~study.sound).sum(),
            name_problems(study.fit["diagnostics"].dataset.problem),
        )
        claim = f"There is no sound fit for {failed:,} of {counted(len(study.sound), 'subject')}."
        advice = "They are seldom typical, so the summary of the others may be skewed."
        if not study.sound.any():
            advice = "No conclusion is drawn about the parameters."
        yield Finding("caution", claim, f"It fails for {named}. {advice}")


def section(study: Study) -> Section | None:
    if study.fit is None:
        return None
    fits = {"Hierarchy" if study.attrs.get("hierarchical") else "Separate fits": study.fit}
    if study.hierarchy is not None:
        fits["Hierarchy"] = study.hierarchy
    verdicts = [
        f"{name}. {fit.attrs['verdict']}" if len(fits) > 1 else fit.attrs["verdict"]
        for name, fit in fits.items()
        if "verdict" in fit.attrs
    ]
    if study.attrs["method"] != "nuts":
        return Section("Fit diagnostics", verdicts)
    blocks: list[Block] = [
        f"A fit passes if its chains agree (R-hat at most {LARGEST_R_HAT}), they hold the worth of "
        f"at least {LEAST_ESS} independent draws (bulk ESS), and no step diverged. That shows that "
        "the sampler worked, not that the model is right.",
        *verdicts,
        [
            Picture(
                f"convergence{'-hierarchy' * (name == 'Hierarchy')}",
                f"{name}: the worst of each subject’s parameters. To pass is to lie below and to "
                "the right of the dashed lines.",
                partial(plot_convergence, fit),
            )
            for name, fit in fits.items()
        ],
        Table(
            "The worst values of each fit.",
            ["Fit", "Subjects who pass", "Largest R-hat", "Least bulk ESS", "Divergences"],
            [[name, *_worst(fit["diagnostics"].to_dataset())] for name, fit in fits.items()],
        ),
    ]
    return Section("Sampler diagnostics", blocks)


def _worst(diagnostics: xr.Dataset) -> list[Cell]:
    r_hat, ess = (
        np.concatenate([diagnostics[n] for n in (name, f"group_{name}") if n in diagnostics])
        for name in ("r_hat", "ess_bulk")
    )
    passed = int((diagnostics.problem == "").sum())
    return [
        Cell(f"{passed:,} of {diagnostics.sizes['subject']:,}"),
        cell(np.fmax.reduce(r_hat), 3),
        cell(np.fmin.reduce(ess), 0),
        cell(float(diagnostics.divergences.sum()), 0),
    ]
