"""The topics of a report, in order, and its findings."""

from collections.abc import Callable, Iterable

import xarray as xr

from bayesrc.report import (
    checks,
    comparison,
    control,
    cross_validation,
    data,
    methods,
    parameters,
    sampler,
    subjects,
    tradeoff,
)
from bayesrc.report.blocks import Finding, Section
from bayesrc.report.study import Study

SECTIONS: dict[str, Callable[[Study], Section | None]] = {
    "data": data.section,
    "tradeoff": tradeoff.section,
    "parameters": parameters.section,
    "control": control.section,
    "repeats": control.repeat_section,
    "explanations": control.explanation_section,
    "comparison": comparison.section,
    "cross-validation": cross_validation.section,
    "checks": checks.section,
    "diagnostics": sampler.section,
    "subjects": subjects.section,
    "methods": methods.section,
}
# What limits all the rest comes first.
_FINDINGS: dict[str, Callable[[Study], Iterable[Finding]]] = {
    "data": data.findings,
    "diagnostics": sampler.findings,
    "tradeoff": tradeoff.findings,
    "explanations": control.explanation_findings,
    "control": control.findings,
    "repeats": control.repeat_findings,
    "comparison": comparison.findings,
    "cross-validation": cross_validation.findings,
    "parameters": parameters.findings,
    "checks": checks.findings,
}


def findings(results: xr.DataTree | xr.Dataset) -> list[str]:
    """What the results show, in the plain sentences with which their report opens.

    Each entry is a claim and its numbers, or says that the data do not decide. A result that no
    report covers, such as that of `plan`, has none.
    """
    return [str(finding) for _, finding in findings_by_topic(Study(results))]


def findings_by_topic(study: Study) -> list[tuple[str, Finding]]:
    """Each with the key of the section that it rests on."""
    return [(topic, finding) for topic, find in _FINDINGS.items() for finding in find(study)]
