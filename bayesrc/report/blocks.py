"""What a report is made of. All text is plain, and the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Finding:
    """A `claim`, and the sentences that give its numbers and its limits."""

    kind: Literal["found", "undecided", "caution"]
    claim: str
    support: str = ""

    def __str__(self) -> str:
        return f"{self.claim} {self.support}".strip()


@dataclass(frozen=True)
class Picture:
    """A figure that is drawn on the axes given. A plot of rows grows with their number."""

    name: str
    caption: str
    draw: Callable[[Axes], Axes | Figure]
    in_rows: bool = False


@dataclass(frozen=True)
class Cell:
    """`aside` is shown smaller. `value` is what a number sorts by."""

    text: str
    aside: str = ""
    value: float | None = None


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    style: Literal["numbers", "words", "subjects"] = "numbers"


@dataclass(frozen=True)
class Notes:
    """A list, under a heading if it has one."""

    items: Sequence[str]
    heading: str = ""


@dataclass(frozen=True)
class Quotable:
    """Text for the reader to copy."""

    paragraphs: Sequence[str]


type Block = str | list[Picture] | Table | Notes | Quotable


@dataclass(frozen=True)
class Section:
    """A plain string is a paragraph, and a list of pictures is set side by side."""

    title: str
    blocks: Sequence[Block]
