"""Run a model's methods once on symbols, to get its equations as scalar PyTensor graphs."""

from dataclasses import dataclass
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from bayesrc.errors import ModelError
from bayesrc.modeling import Memory, Model, Trial
from bayesrc.modeling.model import (
    declarations,
    own_members,
    rescalings,
    setting_value,
    terms,
    with_terms,
)
from bayesrc.modeling.symbols import Symbol, expression_of

MOST_LAGS = 50


@dataclass(frozen=True)
class Equations:
    """A model's logit and the new value of each memory, as functions of the symbols.

    What has lags has a tuple of symbols, named as in "weight 0".
    """

    symbols: dict[str, Any]
    trial: Trial
    logit: Any
    updates: dict[str, Any]


def trace(model: Model) -> Equations:
    """`logits` is never shown the trial, so no model can look at the outcome it predicts."""
    declared = declarations(model)
    symbols = {name: _symbols(model, name, member) for name, member in declared.items()}
    for name, source, rule in rescalings(model):
        values = SimpleNamespace(**{n: _wrapped(symbol) for n, symbol in symbols.items()})
        symbols[name] = rule(Symbol(symbols[source]), values).expression
    trial = Trial(reward=pt.dscalar("trial.reward"), chosen=pt.dscalar("trial.chosen"))
    updates: dict[str, Any] = {}
    for part in with_terms(model):
        memories = {n for n, m in own_members(type(part)).items() if isinstance(m, Memory)}
        _, assigned = _call(
            part, symbols, "learn", Trial(Symbol(trial.reward), Symbol(trial.chosen))
        )
        if strays := sorted(set(assigned) - memories):
            raise ModelError(
                f"{type(part).__name__}.learn assigns to {strays[0]!r}, which is not a Memory."
            )
        updates |= {name: _scalar(part, name, value) for name, value in assigned.items()}
    _check_scopes(type(model).__name__, declared, updates, trial)
    return Equations(symbols, trial, _logit(model, symbols), updates)


def _symbols(model: Model, name: str, declaration: Any) -> Any:
    if getattr(declaration, "lags", None) is None:
        return pt.dscalar(name)
    lags = setting_value(model, declaration.lags)
    if not isinstance(lags, Integral) or isinstance(lags, bool) or not 1 <= int(lags) <= MOST_LAGS:
        raise ModelError(f"The lags must be a whole number from 1 to {MOST_LAGS}, not {lags!r}.")
    return tuple(pt.dscalar(f"{name} {k}") for k in range(lags))


def _wrapped(symbol: Any) -> Any:
    return tuple(map(Symbol, symbol)) if isinstance(symbol, tuple) else Symbol(symbol)


def _check_scopes(
    model_name: str, declared: dict[str, Any], updates: dict[str, Any], trial: Trial
) -> None:
    """Refuse updates that treat a memory of the chosen action as if it moved for every action."""
    chosen_only = [name for name in updates if declared[name].updates == "chosen action"]
    for name, update in updates.items():
        used = set(ancestors([update]))
        if name in chosen_only and trial.chosen in used:
            raise ModelError(
                f"{model_name}.{name} uses trial.chosen, but only the chosen action's cell is "
                "updated. Declare it with Memory(updates='every action')."
            )
        for other in [] if name in chosen_only else chosen_only:
            if "action" in declared[other].per and updates[other].owner and updates[other] in used:
                raise ModelError(
                    f"{model_name}.{name} moves for every action, but reads the new {other}, which "
                    f"exists only for the chosen one. Update {name} before {other}."
                )


def _logit(model: Model, symbols: dict[str, Any]) -> Any:
    logit, assigned = _call(model, symbols, "logits")
    if assigned:
        raise ModelError(
            f"{type(model).__name__}.logits assigns to {min(assigned)!r}. Only learn may do that."
        )
    return _scalar(model, "logits", logit)


def _call(
    model: Model, symbols: dict[str, Any], method: str, *args: Any
) -> tuple[Any, dict[str, Any]]:
    """Call a method on a stand-in whose attributes are symbols. Also return what it assigned."""
    attributes = vars(model) | {
        n: _wrapped(symbols[n]) for n in own_members(type(model)) if n in symbols
    }
    for name, term in terms(model).items():
        attributes[name] = 0 if term is None else Symbol(_logit(term, symbols))
    stand_in = object.__new__(type(model))
    vars(stand_in).update(attributes)
    try:
        result = getattr(stand_in, method)(*args)
    except TypeError as error:
        raise ModelError(
            f"{type(model).__name__}.{method} failed: {error} Its values are symbols, so use "
            "where, log, exp and the like from bayesrc.modeling in place of if and math."
        ) from error
    return result, {n: v for n, v in vars(stand_in).items() if v is not attributes.get(n)}


def _scalar(model: Model, name: str, value: Any) -> Any:
    if value is None or isinstance(value, tuple) or (expression := expression_of(value)).ndim:
        raise ModelError(f"{type(model).__name__}.{name} must give one number, not {value!r}.")
    return expression
