"""The base class of every model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bayesrc.errors import ModelError, listing
from bayesrc.modeling.actions import softmax
from bayesrc.modeling.parameters import Declaration, Parameter, Rescaled, Setting, shown
from bayesrc.modeling.symbols import log


@dataclass(frozen=True)
class Trial:
    """What `learn` is told about an answered trial.

    Attributes
    ----------
    reward
        What the chosen action paid.
    chosen
        1 if the cell being updated is the chosen action's, else 0.
    offered
        1 if that cell's action was on offer, else 0.
    """

    reward: Any
    chosen: Any
    offered: Any


class Model(Declaration):
    """A policy, stated once for one action on one trial.

    A subclass declares parameters and memories as class attributes, and defines `logits` or
    `probabilities` and, if it remembers anything, `learn`. Another model as an attribute is a term:
    it learns alongside, and reads as its logits. `first + second` adds two models' logits.

    Keywords configure an instance. For a parameter, a number fixes it, a PyMC distribution
    (`pm.Normal.dist(0, 1)`) sets its prior, None frees it under the default prior, and `By`
    lets it vary by a condition. For a setting, give its value. For a term, give another or None.
    """

    def __init__(self, **options: Any) -> None:
        members = own_members(type(self))
        for name in dir(type(self)):
            if (
                Declaration in getattr(getattr(type(self), name), "__mro__", ())
                and name != "__class__"
            ):
                raise ModelError(f"{type(self).__name__}.{name} needs parentheses, as in Memory().")
        self._terms: dict[str, Model | None] = {}
        for name, member in members.items():
            if isinstance(member, Model):
                term = options.get(name, member)
                if term is not None and not isinstance(term, Model):
                    raise ModelError(f"{name} takes a term such as {member!r}, or None.")
                self._terms[name] = term
        self._options = options
        known = [
            name
            for name, member in declarations(self).items()
            if isinstance(member, Parameter | Setting)
        ]
        for name in known:
            if name not in members and hasattr(type(self), name):
                raise ModelError(
                    f"{type(self).__name__} sets {name} as a plain attribute, which would have no "
                    f"effect. Give it as a keyword: {type(self).__name__}({name}=...)."
                )
        if unknown := [name for name in options if name not in {*known, *self._terms}]:
            raise ModelError(
                f"{type(self).__name__} has no option {listing(map(repr, unknown))}. "
                f"It has: {listing([*known, *self._terms], most=30)}."
            )

    def logits(self) -> Any:
        """The action's log-probability, up to a constant that all actions share."""
        return log(self.probabilities())

    def probabilities(self) -> Any:
        """The action's probability. Over the actions on offer, these must sum to one."""
        return softmax(self.logits())

    def learn(self, trial: Trial) -> None:
        """Update the memories after an answered trial."""

    def __add__(self, other: "Model") -> "Model":
        return Sum(first=self, second=other) if isinstance(other, Model) else NotImplemented

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={shown(value)}" for name, value in self._options.items())
        return f"{type(self).__name__}({options})"

    def _repr_html_(self) -> str:
        from bayesrc.modeling.display import model_html

        return model_html(self)


def own_members(model_class: type[Model]) -> dict[str, Declaration]:
    """A class's declarations and terms, inherited ones included."""
    merged = {
        name: value for base in reversed(model_class.__mro__) for name, value in vars(base).items()
    }
    return {name: value for name, value in merged.items() if isinstance(value, Declaration)}


def terms(model: Model) -> dict[str, Model | None]:
    """The model's direct terms, with None for one that the user removed."""
    if "_terms" not in vars(model):
        raise ModelError(f"{type(model).__name__}.__init__ must call super().__init__(**options).")
    return model._terms


def with_terms(model: Model) -> list[Model]:
    """The model and every term within it."""
    inner = (part for term in terms(model).values() if term for part in with_terms(term))
    return [model, *inner]


def declarations(model: Model) -> dict[str, Declaration]:
    """Everything that the model and its terms declare. They share one namespace."""
    found: dict[str, Declaration] = {}
    for part in with_terms(model):
        for name, member in own_members(type(part)).items():
            if not isinstance(member, Model):
                if name in found:
                    raise ModelError(
                        f"{type(model).__name__} declares {name!r} twice. Rename one, or "
                        "replace the term that has it, as in DeltaRule(perseveration=...)."
                    )
                found[name] = member
    return found


def name_of(model: Model, declaration: Declaration) -> str:
    """The attribute under which the model or one of its terms declares something."""
    for name, declared in declarations(model).items():
        if declared is declaration:
            return name
    raise ModelError(f"{declaration} is used, but is not an attribute of the model.")


def setting_value(model: Model, given: Any) -> Any:
    """What the user chose for a `Setting`, or its default. Anything else is its own value."""
    if not isinstance(given, Setting):
        return given
    return chosen_options(model).get(name_of(model, given), given.default)


def rescalings(model: Model) -> list[tuple[str, str, Callable[[Any, Any], Any]]]:
    """For each `Rescaled` pair: the one that follows, the one fitted, and the rule between them.

    The rule takes the fitted one's value, and an object that has the model's values as attributes.
    """
    options, pairs = chosen_options(model), []
    for name, member in declarations(model).items():
        if isinstance(member, Rescaled):
            source = name_of(model, member.of)
            if name in options and source in options:
                raise ModelError(f"Give {name} or {source}, not both: each follows from the other.")
            if name in options:
                pairs.append((source, name, partial(_rescale, member.by, -1)))
            else:
                pairs.append((name, source, partial(_rescale, member.by, 1)))
    return list(pairs)


def _rescale(by: Callable[[Any], Any], power: int, value: Any, values: Any) -> Any:
    return value * by(values) if power > 0 else value / by(values)


def chosen_options(model: Model) -> dict[str, Any]:
    """The user's keywords. Those given to a model override those given to its terms."""
    return {k: v for part in reversed(with_terms(model)) for k, v in part._options.items()}


class Sum(Model):
    """Two models whose logits add up."""

    first, second = Model(), Model()

    def logits(self) -> Any:
        return self.first + self.second

    def __repr__(self) -> str:
        return " + ".join(map(repr, self._terms.values()))
