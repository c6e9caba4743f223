"""A row's saved record, and the records as Markdown."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from peers.judging import Check, Side

type Record = dict[str, Any]


def record(sides: list[Side]) -> Record:
    """The first side is bayesrc's. Ratios are to the peer that did the work in the least time."""
    own, *peers = sides
    finished = [side for side in peers if side.seconds is not None]
    found: Record = {"sides": [asdict(side) for side in sides], "fastest": None, "ratio": None}
    if finished:
        best = min(finished, key=lambda side: side.seconds / side.amount)
        more = own.amount / best.amount
        found |= {
            "fastest": best.name,
            "ratio": more * best.seconds / own.seconds,
            "cpu_ratio": more * best.cpu_seconds / own.cpu_seconds,
        }
    return found


def markdown(records: list[Record]) -> str:
    summary = _table(
        "Work | Data | bayesrc | Fastest peer | Ratio | Target | Answers", map(_summary, records)
    )
    details = _table(
        "Row | Side | Seconds | CPU seconds | Compiling, s | Screening, ms | Bulk ESS | R-hat "
        "| Divergences | Gradients a draw | Checks and notes",
        (_details(row["row"], side) for row in records for side in row["sides"]),
    )
    machines = "; ".join(sorted({row["machine"] for row in records}))
    return f"{summary}\n\n{details}\n\nMeasured on {machines}.\n"


def _table(header: str, rows: Iterable[list[str]]) -> str:
    names = header.split(" | ")
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |" for line in lines)


def _summary(row: Record) -> list[str]:
    own, *peers = row["sides"]
    target, first = row["target"], [row["work"], row["data"], _speed(own)]
    if row["ratio"] is None:
        return [*first, "None ran", "", f"{target}×" if target else "None", _answers(peers)]
    best = next(side for side in peers if side["name"] == row["fastest"])
    verdict = f"{target}×, {'met' if row['ratio'] >= target else 'missed'}" if target else "None"
    peer = f"{best['name']}, {_speed(best)}"
    return [*first, peer, f"{_number(row['ratio'])}×", verdict, _answers(peers)]


def _speed(side: Record) -> str:
    if side["amount"] == 1:
        return f"{_number(side['seconds'])} s"
    return f"{_number(side['amount'] / side['seconds'])} ESS/s"


def _answers(peers: list[Record]) -> str:
    checks = [(side["name"], Check(**check)) for side in peers for check in side["checks"]]
    faults = [f"{name} DISAGREES ({check.name})" for name, check in checks if not check.passed]
    faults += [
        f"{side['name']} has R-hat {side['r_hat']:.2f}"
        for side in peers
        if side["r_hat"] is not None and not side["r_hat"] < 1.05
    ]
    missing = [
        f"{side['name']} {side['note'].partition(':')[0]}"
        for side in peers
        if side["note"].startswith(("absent", "failed"))
    ]
    return "; ".join((faults or ["Agree"] * bool(checks)) + missing)


def _details(name: str, side: Record) -> list[str]:
    screening = side["screening_seconds"] and 1000 * side["screening_seconds"]
    numbers = side["seconds"], side["cpu_seconds"], side["compile_seconds"], screening, side["ess"]
    notes = [f"{c['name']} {c['found']:.2g} (limit {c['limit']:.2g})" for c in side["checks"]]
    notes += [side["note"], f"mean of {side['calls']} calls" * (side["calls"] > 1)]
    return [
        name,
        side["name"],
        *map(_number, numbers),
        "" if side["r_hat"] is None else f"{side['r_hat']:.3f}",
        *map(_number, (side["divergences"], side["gradients_a_draw"])),
        "; ".join(filter(None, notes)),
    ]


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
