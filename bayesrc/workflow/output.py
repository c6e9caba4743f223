"""The files that `bayesrc analyze` writes."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesrc.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FILES = RESULTS, SUBJECTS, PLOT = "results.nc", "subjects.csv", "frontier.png"


def check_folder(folder: Path, overwrite: bool, inputs: list[Path]) -> None:
    """Find out before the work starts whether its results could be saved, with nothing lost."""
    existing = [folder / name for name in FILES if os.path.exists(folder / name)]
    for path in existing:
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is an input, and would be replaced. Choose another folder.")
    if existing and not overwrite:
        raise InputError(
            f"{folder} already holds {listing(path.name for path in existing)}. "
            "Choose another folder, or add --overwrite."
        )
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


def write_results(results: "xr.DataTree", folder: Path) -> None:
    """Write every file aside first, so that a failure leaves no partial one in place."""
    from matplotlib.figure import Figure

    from bayesrc.plots.tradeoff import plot_tradeoff

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as name:
        aside = Path(name)
        results.to_netcdf(aside / RESULTS, engine="h5netcdf")
        # The byte-order mark is how spreadsheets know that it is UTF-8.
        subjects_table(results).map(_as_text).to_csv(
            aside / SUBJECTS, index=False, encoding="utf-8-sig"
        )
        figure = Figure(figsize=(8, 4.8), layout="constrained")
        plot_tradeoff(results["tradeoff"].to_dataset(), figure.add_subplot())
        figure.savefig(aside / PLOT, dpi=150)
        for file in FILES:
            (aside / file).replace(folder / file)


def subjects_table(results: "xr.DataTree") -> "pd.DataFrame":
    """One row a subject: trade-off, posterior summaries, evidence and diagnostics."""
    import xarray as xr

    from bayesrc.workflow.summary import best_models, by_subject

    placed, posterior, compared, diagnostics = (
        results[group].to_dataset()
        for group in ("tradeoff", "posterior", "comparison", "diagnostics")
    )
    tail, summaries = (1 - placed.attrs["ci_prob"]) / 2, {}
    for name, draws in posterior.data_vars.items():
        summaries[name] = draws.mean(("chain", "draw"), skipna=False)
        ends = draws.quantile([tail, 1 - tail], ("chain", "draw"), skipna=False).drop_vars(
            "quantile"
        )
        summaries[f"{name}_lower"], summaries[f"{name}_upper"] = ends

    evidence = compared[["log_evidence", "error", "probability"]].rename(error="evidence_error")
    parts = (
        diagnostics[["n_trials"]],
        placed.drop_dims("point").drop_vars("problem"),
        xr.Dataset(summaries),
        diagnostics[["r_hat", "ess_bulk", "divergences"]],
        evidence,
    )
    table = by_subject(parts[0]).join([by_subject(part) for part in parts[1:]])
    problems = by_subject(
        xr.Dataset(
            {
                "frontier": placed.problem,
                "posterior": diagnostics.problem,
                "evidence": compared.problem,
            }
        )
    )
    return table.assign(
        best_model=best_models(compared),
        problems=[
            "; ".join(f"{part}: {problem}" for part, problem in row.items() if problem)
            for row in problems.to_dict("records")
        ],
    ).reset_index()


def _as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    if not (isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return cell
    return cell if cell[0] == "-" and cell[1:].replace(".", "", 1).isdecimal() else f"'{cell}"
