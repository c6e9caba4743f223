"""What was read: as plain data, as text for the terminal and as HTML for a notebook."""

import json
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Ints
from bayesrc.errors import counted, listing
from bayesrc.trials.labels import BLANK
from bayesrc.trials.task import REWARD_SOURCES

if TYPE_CHECKING:
    from bayesrc.trials.structure import Trials

_MOST_SHOWN = 12
_MOST_ROWS_IN_FULL = 1000


def facts(trials: "Trials") -> dict[str, Any]:
    """Everything that `bayesrc check` shows, in types that JSON has.

    Rows that were left out come as ranges, each [first, last, step].
    """
    left_out = trials.left_out.groupby(["reason", "file"], sort=False).row
    return _study(trials) | {
        "left_out": [
            {"file": file, "reason": reason, "count": len(rows), "rows": _ranges(rows.to_numpy())}
            for (reason, file), rows in left_out
        ],
        "task": json.loads(trials.task.to_json()),
        "fingerprint": trials.fingerprint,
    }


def text(found: dict[str, Any]) -> str:
    """The `facts`, for people."""
    lines = [f"{name:<11} {value}" for name, value in _summary(found).items()]
    lines += ["", *found["notes"]]
    total = sum(group["count"] for group in found["left_out"])
    lines += ["", f"Rows left out: {total:,}" if total else "No row was left out."]
    for group in found["left_out"]:
        rows = _written(group["rows"], in_full=total <= _MOST_ROWS_IN_FULL)
        lines.append(f"  {group['file'] or 'The table'}, {group['reason']}: {rows}")
    return "\n".join(map(_printable, lines))


def html(trials: "Trials") -> str:
    """The summary and the notes, with every label escaped."""
    rows = "".join(
        f'<tr><th>{name}</th><td style="text-align: left">{escape(value)}</td></tr>'
        for name, value in _summary(_study(trials)).items()
    )
    notes = "".join(f"<li>{escape(note)}</li>" for note in trials.notes)
    return f"<div><strong>Trials</strong><table>{rows}</table><ul>{notes}</ul></div>"


def _study(trials: "Trials") -> dict[str, Any]:
    n_trials = np.bincount(trials.subject)
    n_blocks = np.bincount(trials.subject[np.diff(trials.block, prepend=-1) != 0])
    rewards = trials.reward[trials.answered]
    paid = pd.Series(rewards).value_counts().sort_index()
    by_subject = zip(trials.subjects.tolist(), n_blocks, n_trials, trials.n_answered, strict=True)
    return {
        "trials": len(trials),
        "missed": len(trials) - len(rewards),
        "blocks": len(trials.blocks),
        "subjects": [
            {"label": label, "blocks": int(blocks), "trials": int(n), "missed": int(n - answered)}
            for label, blocks, n, answered in by_subject
        ],
        "states": _counts(trials.states.tolist(), trials.state),
        "actions": _counts(list(trials.task.actions), trials.action),
        "rewards": {
            "lowest": float(rewards.min()) if len(rewards) else None,
            "highest": float(rewards.max()) if len(rewards) else None,
            "mean": float(rewards.mean()) if len(rewards) else None,
            "values": [
                {"label": value, "trials": count}
                for value, count in (paid.items() if len(paid) <= _MOST_SHOWN else ())
            ],
            "expected": REWARD_SOURCES[trials.task.reward_source],
        },
        "columns": dict(trials.columns),
        "covariates": list(trials.covariates),
        "notes": list(trials.notes),
    }


def _counts(labels: list[Any], codes: Ints) -> list[dict[str, Any]]:
    counts = np.bincount(codes[codes != BLANK], minlength=len(labels)).tolist()
    return [{"label": label, "trials": n} for label, n in zip(labels, counts, strict=True)]


def _summary(found: dict[str, Any]) -> dict[str, str]:
    subjects, rewards = found["subjects"], found["rewards"]

    def each(name: str) -> str:
        low, high = min(s[name] for s in subjects), max(s[name] for s in subjects)
        span = f"{low:,}" if low == high else f"{low:,} to {high:,}"
        return f"{found[name]:,} ({span} a subject)" if len(subjects) > 1 else f"{found[name]:,}"

    def tally(counts: list[dict[str, Any]], form: str = "") -> str:
        return listing((f"{c['label']:{form}} ({c['trials']:,})" for c in counts), _MOST_SHOWN)

    worst = max(subjects, key=lambda subject: subject["missed"] / subject["trials"])
    most = f"; subject {worst['label']} missed {worst['missed']:,} of {worst['trials']:,}"
    paid = "none"
    if rewards["mean"] is not None:
        span = f"{rewards['lowest']:g} to {rewards['highest']:g}"
        paid = f"{tally(rewards['values'], 'g') or span}; mean {rewards['mean']:.4g}"
    return {
        "Subjects": f"{len(subjects):,}: {listing((s['label'] for s in subjects), _MOST_SHOWN)}",
        "Blocks": each("blocks"),
        "Trials": each("trials"),
        "Missed": f"{found['missed']:,}{most if found['missed'] and len(subjects) > 1 else ''}",
        "States": f"{len(found['states']):,}: {tally(found['states'])}",
        "Actions": f"{len(found['actions']):,}: {tally(found['actions'])}",
        "Rewards": paid,
        "Q(s, a)": rewards["expected"],
        "Covariates": listing(found["covariates"], _MOST_SHOWN) or "none",
    }


def _ranges(rows: Ints) -> list[list[int]]:
    """Sorted rows as runs with even steps, since lab files often log other screens in turn."""
    steps = np.diff(rows)
    turns = np.append(np.flatnonzero(np.diff(steps)) + 1, len(steps))
    ranges, start = [], 0
    for turn in turns.tolist():
        if turn - start >= 2:
            ranges.append([int(rows[start]), int(rows[turn]), int(steps[start])])
            start = turn + 1
        elif turn > start:
            ranges.append([int(rows[start]), int(rows[start]), 1])
            start = turn
    return ranges + [[row, row, 1] for row in rows[start:].tolist()]


def _written(ranges: list[list[int]], in_full: bool) -> str:
    def write(first: int, last: int, step: int) -> str:
        if in_full or first == last:
            return ", ".join(map(str, range(first, last + 1, step)))
        return f"{first}-{last}" + (f" in steps of {step}" if step > 1 else "")

    count = sum((last - first) // step + 1 for first, last, step in ranges)
    return f"{counted(count, 'row')}: {', '.join(write(*run) for run in ranges)}"


def _printable(line: str) -> str:
    """A label's control characters, shown and not obeyed."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
