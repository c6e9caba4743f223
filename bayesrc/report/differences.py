"""One finding from all the differences in a measure by a factor, allowing for their number."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesrc.plots.estimates import CI_PROB, Interval
from bayesrc.report.blocks import Finding
from bayesrc.report.wording import estimate, joined

_MOST_NAMED = 3


@dataclass(frozen=True)
class Difference:
    """`pair` is the later level and the earlier, or empty for a slope. It holds at `level`."""

    pair: tuple[str, ...]
    level: str
    value: Interval
    p_positive: float


@dataclass(frozen=True)
class Differences:
    """Those by `factor`, at each level of `within` if there is one."""

    factor: str
    members: Sequence[Difference]
    between_groups: bool = False
    within: str = ""
    unit: str = ""
    ci_prob: float = CI_PROB

    @property
    def clear(self) -> list[Difference]:
        """By Bonferroni's rule, so that many looks are no likelier to find chance than one is."""
        tail = round(1 - self.ci_prob, 9) / 2 / len(self.members)
        return [d for d in self.members if d.value.sign and _tail(d) <= tail]

    def found(self, words: str, *notes: str) -> Finding:
        """What the clear ones show of the measure with this name."""
        clear = self.clear
        sides: dict[tuple[tuple[str, ...], int], list[Difference]] = {}
        for difference in clear:
            sides.setdefault((difference.pair, difference.value.sign), []).append(difference)
        if len(sides) == 1:
            claim = f"{words} {self._side(clear)}."
        else:
            claim = f"{words} varies with {self.factor}."
        support = [f"It {self._side(own)}." for own in sides.values()]
        support = support if 1 < len(sides) <= _MOST_NAMED else []
        support.append(f"The {self._clearest(clear)}.")
        if len(clear) < len(self.members):
            support.append(
                f"Allowing for their number, the data decide {len(clear):,} of the "
                f"{len(self.members):,} comparisons."
            )
        return Finding("found", claim, " ".join(filter(None, [*support, *notes])))

    def undecided(self, words: str = "") -> str:
        """A sentence on differences of which none is clear, in the measure with this name."""
        text = f"{f'In {words}, the' if words else 'The'} {self._clearest(self.members)}"
        if len(self.members) > 1 and any(d.value.sign for d in self.members):
            text += f", which chance can give in {len(self.members):,} comparisons"
        return f"{text}."

    def _side(self, own: list[Difference]) -> str:
        pair, rises = own[0].pair, own[0].value.sign > 0
        where = f", at {self.within} {joined(d.level for d in own)}" if self.within else ""
        if not pair:
            return f"{'rises' if rises else 'falls'} with {self.factor}{where}"
        # "The control group" reads well, but "the 2 group" and "the no group" do not.
        named = self.between_groups and all(map(_is_name, pair))
        later, earlier = (f"in the {x} group" if named else f"for {self.factor} {x}" for x in pair)
        return f"is {'higher' if rises else 'lower'} {later} than {earlier}{where}"

    def _clearest(self, among: Sequence[Difference]) -> str:
        best = max(among, key=lambda d: abs(d.value.centre) / (d.value.upper - d.value.lower))
        what, where = "difference", f" at {self.within} {best.level}" * bool(self.within)
        which = f"{self.factor} {' minus '.join(best.pair)}"
        if not best.pair:
            what, which = "change", f"per unit of {self.factor}"
        value = estimate(best.value, self.unit, self.ci_prob)
        return f"{'clearest ' * (len(self.members) > 1)}{what}, {which}{where}, is {value}"


def _tail(difference: Difference) -> float:
    return min(difference.p_positive, 1 - difference.p_positive)


def _is_name(label: str) -> bool:
    return len(label) > 3 and label[0].isalpha() and label.lower() not in ("true", "false")
