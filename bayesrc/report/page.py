"""`write_report`: results as one page that needs nothing beside it."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

import jinja2
import xarray as xr
from markupsafe import Markup
from matplotlib.figure import Figure

from bayesrc.errors import InputError
from bayesrc.plots.images import bare_axes, house_style, image
from bayesrc.report.blocks import Picture
from bayesrc.report.files import FIGURES, REPORT, save
from bayesrc.report.outline import SECTIONS, findings_by_topic
from bayesrc.report.study import Study

# In inches. A figure with its labels then fills half of the page, or all of a phone's.
_WIDTH, _HEIGHT, _TALL = 3.7, 2.5, 4.5
_ROWS_WIDTH, _ROW, _LINE = 3.2, 0.4, 0.17

type Results = xr.DataTree | xr.Dataset | str | os.PathLike[str]


def write_report(
    results: Results, path: str | os.PathLike[str], *, overwrite: bool = False
) -> Path:
    """Write results as one HTML page of findings, figures, tables and methods, without fitting.

    Parameters
    ----------
    results
        Those of `analyze`, `fit`, `tradeoff`, `compare`, `cross_validate`, `predictive_check` or
        `compare_explanations`, or the path of a `results.nc`. The page has the sections that they
        can fill.
    path
        The file to write, such as "report.html".
    overwrite
        Replace that file if it exists.
    """
    path = Path(path)
    if isinstance(results, str | os.PathLike):
        if path.exists() and Path(results).exists() and path.samefile(results):
            raise InputError(
                f"{path} holds the results, and would be replaced. Choose another name."
            )
        results = load_results(Path(results))
    save(path.parent, {path.name: report_files(results)[REPORT]}, overwrite)
    return path


def load_results(path: Path) -> xr.DataTree:
    """A `results.nc`, read into memory so that the file is free again."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        return xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a results.nc that bayesrc wrote.") from error


def report_files(results: xr.DataTree | xr.Dataset) -> dict[str, bytes]:
    """The page and its figures, by file name. Each figure is drawn once for both."""
    study = Study(results)
    sections = {topic: found for topic, write in SECTIONS.items() if (found := write(study))}
    if not sections.keys() - {"data", "methods"}:
        raise InputError(
            "There is no report of these results. Expected those of analyze, fit, tradeoff, "
            "compare or explain."
        )
    pictures = [
        picture
        for section in sections.values()
        for block in section.blocks
        if isinstance(block, list)
        for picture in block
    ]
    with house_style():
        images = {
            picture.name: image(_drawn(picture, len(study.subjects) > 1), _file(picture))
            for picture in pictures
        }
    page = _template().render(
        title=_title(study),
        source=json.loads(study.attrs.get("settings", "{}")).get("data"),
        attrs=study.attrs,
        findings=findings_by_topic(study),
        sections=sections,
        images={name: _inline(svg) for name, svg in images.items()},
        tall={name for name, svg in images.items() if _height(svg) > _TALL},
        numbers={name: number for number, name in enumerate(images, 1)},
    )
    return {REPORT: page.encode()} | {_file(picture): images[picture.name] for picture in pictures}


def _drawn(picture: Picture, several: bool) -> Figure:
    ax = bare_axes(_WIDTH, _HEIGHT)
    if isinstance(drawn := picture.draw(ax), Figure):
        return drawn
    figure: Any = ax.figure
    if picture.in_rows:
        labels = [label.get_text() for label in ax.get_yticklabels()]
        text = _LINE * (1.4 + max(label.count("\n") for label in labels))
        # Rows of many subjects, which have a legend, need more room than rows of one mark.
        if several and ax.get_legend() is not None:
            height = max(_HEIGHT, len(labels) * max(_ROW, text))
        else:
            height = max(2 * _ROW, min(_HEIGHT, len(labels) * 1.4 * _ROW), len(labels) * text)
        figure.set_size_inches(_ROWS_WIDTH if any(labels) else _WIDTH, height)
    return figure


def _file(picture: Picture) -> str:
    return f"{FIGURES}/{re.sub(r'[^\w-]', '_', picture.name)}.svg"


def _inline(svg: bytes) -> Markup:
    """Without its XML prologue, and without the names of groups, which all figures share."""
    text = svg.decode()
    return Markup(re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :]))


def _height(svg: bytes) -> float:
    return float(re.findall(rb'height="([\d.]+)pt"', svg)[0]) / 72


def _title(study: Study) -> str:
    if study.is_planner or study.explanations is not None:
        return "Perceived control"
    if study.tradeoff is not None:
        return "Reward and policy complexity"
    return "Model fit" if study.fit is not None or study.checks else "Model comparison"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesrc.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["finite"] = lambda value: value is not None and math.isfinite(value)
    return environment.get_template("report.html")
