"""The names that labs give their columns, and those that a reader is looking for."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

_NUMBERED = "(id|idx|no|nr|num|number)?"
# Patterns for a name without its case and punctuation. A later one counts only if no earlier fits.
_USUAL = {
    "subject": (
        f"(subject|subj|sub|participant){_NUMBERED}|id",
        "prolific(pid|id)|workerid|pid|ppt|(subject|subj|participant)(code|privateid)",
        "(subject|subj|participant)(name|publicid)",
    ),
    "block": (f"block{_NUMBERED}",),
    "trial": ("trial(no|nr|num|number)?",),
    "state": ("state|stimulus|stim",),
    "action": ("action|choice", "response|resp|keypress|buttonpressed"),
    "reward": ("reward|outcome", "rew|payoff|feedback|reinforcement"),
    "correct": ("correct(action)?", "corrans|corchoice|correct(choice|response|key|answer)"),
    "available": ("available",),
}
# PsychoPy and E-Prime name a response after the component that took it.
_COMPONENT_RESPONSE = re.compile(r".+\.(keys|resp)", re.IGNORECASE)


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def usual_columns(role: str, names: Iterable[str]) -> list[list[str]]:
    """The names that could have this role, in groups from the likeliest to the least likely."""

    def rank(name: str) -> int | None:
        fits = [name == role, bare(name) == role]
        fits += [bool(re.fullmatch(pattern, bare(name))) for pattern in _USUAL[role]]
        fits.append(role == "action" and bool(_COMPONENT_RESPONSE.fullmatch(name)))
        return fits.index(True) if any(fits) else None

    ranks = {name: found for name in names if (found := rank(name)) is not None}
    return [[name for name in ranks if ranks[name] == at] for at in sorted({*ranks.values()})]


@lru_cache(maxsize=4096)
def usual_role(name: str) -> str | None:
    """The role that a column of this name would have, if any."""
    return next((role for role in _USUAL if usual_columns(role, [name])), None)


@dataclass(frozen=True)
class Wanted:
    """What marks the header, sheet or variable to be read.

    `needed` holds the roles that the table must have, and `given` the user's names by role.
    `also` holds further names for the first needed role.
    """

    needed: tuple[str, ...] = ()
    given: Mapping[str, Sequence[str]] = field(default_factory=dict)
    also: Sequence[str] = ()

    def role_of(self, name: str) -> str | None:
        """The role that a column would take, by the user's word or by its usual name."""
        for role, names in self.given.items():
            if name.strip().casefold() in map(str.casefold, names):
                return role
        usual = self.needed[0] if name.strip() in self.also else usual_role(name.strip())
        return None if usual in self.given else usual

    def lacking(self, names: Iterable[Any]) -> list[str]:
        """The needed roles that none of these columns could take."""
        roles = {self.role_of(str(name)) for name in names}
        return [role for role in self.needed if role not in roles]


def option(name: str, value: str | Sequence[str]) -> str:
    """An option as it is written in Python and on the command line."""
    words = [value] if isinstance(value, str) else value
    joint = "=" if len(words) == 1 and words[0][:1] in ("-", "") else " "
    return f"{name}={value!r} (--{name}{joint}{shlex.join(words)})"
