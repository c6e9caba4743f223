"""Functions across actions. Everywhere else, a model sees one action's values at a time."""

from typing import Any

import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from bayesrc.modeling.symbols import Symbol, exp, expression_of, log


class Across(Op):
    """Marks where a value passes between actions. The engine evaluates it, never PyTensor.

    The kinds are "total", "largest", "shift" (the largest, with no gradient), "taken", and
    "offered" (the value itself, or 0 for an action that is not on offer).
    """

    __props__ = ("kind",)

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def make_node(self, value: Any) -> Any:
        return Apply(self, [value], [pt.dscalar()])

    def perform(self, *arguments: Any) -> None:
        raise NotImplementedError


def _across(kind: str, value: Any) -> Any:
    return Symbol(Across(kind)(expression_of(value)))


def total(value: Any) -> Any:
    """The sum over the actions on offer. `total(1)` counts them."""
    return _across("total", value)


def largest(value: Any) -> Any:
    """The maximum over the actions on offer."""
    return _across("largest", value)


def taken(value: Any) -> Any:
    """The chosen action's value. Only `learn` knows the choice."""
    return _across("taken", value)


def softmax(logit: Any) -> Any:
    """The action's probability among those on offer, or 0 if it is not on offer."""
    shifted = logit - _across("shift", logit)
    normaliser = total(odds := exp(shifted))
    # The reciprocal is then taken once for all actions.
    share = _across("offered", odds).expression * pt.reciprocal(normaliser.expression)
    return Symbol(share, logarithm=shifted - log(normaliser))
