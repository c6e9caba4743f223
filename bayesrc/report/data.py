"""What was read, and what was left out."""

import json
from collections.abc import Iterator

from bayesrc.errors import counted
from bayesrc.report.blocks import Block, Finding, Notes, Section, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import joined
from bayesrc.results import name_problems
from bayesrc.trials.task import REWARD_SOURCES


def findings(study: Study) -> Iterator[Finding]:
    if len(study.subjects) == 1:
        yield Finding(
            "caution", "There is one subject.", "Nothing here can be said of people in general."
        )
    elif study.lone:
        where = joined(f"{column} {joined(labels)}" for column, labels in study.lone.items())
        yield Finding(
            "caution",
            f"There is only one subject in {where}.",
            "One subject does not stand for a group, so no conclusion is drawn about it.",
        )


def section(study: Study) -> Section | None:
    blocks: list[Block] = []
    if facts := _facts(study):
        blocks.append(Table("", (), list(facts.items()), "words"))
    if notes := json.loads(study.attrs.get("notes", "[]")):
        blocks.append(Notes(notes, "How the data were read"))
    if study.subjects:
        missed = "A missed trial is not scored and teaches nothing, but keeps its place in time."
        gaps = list(_gaps(study)) or ["No subject is left out of the estimates."]
        blocks.append(Notes([missed, *gaps, *_unchecked(study)], "What was left out"))
    return Section("Data", blocks) if blocks else None


def _facts(study: Study) -> dict[str, str]:
    task, facts = study.task, {}
    if "trials" in study.attrs:
        facts["Trials"] = study.attrs["trials"]
    if study.groups:
        sizes = (
            f"{name} ({counted(int(own.sum()), 'subject')})" for name, own in study.groups.items()
        )
        facts["Groups"] = f"{study.group}: {joined(sizes, most=100)}"
    if task.get("condition"):
        facts["The task varies"] = task["condition"]
    if task:
        low, high = task["reward_range"]
        outcomes = task["outcomes"] or ()
        few = joined((f"{outcome:g}" for outcome in outcomes), "or") if len(outcomes) < 5 else ""
        facts["Rewards"] = few or f"from {low:g} to {high:g}"
        facts["Expected rewards"] = REWARD_SOURCES.get(task["reward_source"], task["reward_source"])
    if task.get("horizon"):
        facts["Games"] = f"{counted(task['horizon'], 'choice')}, which players knew"
    if "policy" in study.attrs:
        facts["Values"] = (
            f"{study.attrs['policy'].replace('-', ' ')}, {study.attrs['policy_reason']}"
        )
    return facts


def _gaps(study: Study) -> Iterator[str]:
    if study.tradeoff is not None and (named := name_problems(study.tradeoff.problem)):
        yield f"There is no frontier, and so no bias, for {named}."
    if study.fit is not None and (named := name_problems(study.fit["diagnostics"].dataset.problem)):
        yield f"The fit has a problem for {named}. No summary of parameters includes them."
    if study.comparison is not None and not study.comparison.included.all():
        lacking = study.comparison.subject[~study.comparison.included].to_numpy()
        yield f"The model comparison leaves out subject {joined(lacking)}, for lack of evidence."


def _unchecked(study: Study) -> list[str]:
    notes = [check.attrs.get("sample") for check in study.checks] + [study.attrs.get("unchecked")]
    return [note for note in notes if note]
