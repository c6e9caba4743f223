"""Run a model's methods once on symbols, to get its equations as scalar PyTensor graphs."""

import traceback
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from numbers import Real as Number
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import MergeOptimizer

from bayesrc.engine.scopes import Updated, check_foresight, check_updates, resolved
from bayesrc.errors import ModelError
from bayesrc.modeling import Latent, Memory, Model, Trial, log
from bayesrc.modeling.actions import Across
from bayesrc.modeling.model import (
    declarations,
    name_of,
    own_members,
    rescalings,
    setting_value,
    terms,
    with_terms,
)
from bayesrc.modeling.parameters import Declaration
from bayesrc.modeling.symbols import Symbol, expression_of

MOST_LAGS = 50


@dataclass(frozen=True)
class Equations:
    """A model's logit, its memories' first and new values and its latents, in terms of symbols.

    What has lags has a tuple of symbols, named as in "weight 0". Equal subexpressions are one
    variable. If the model states `probabilities`, it is `normalised` and the logit is their log.
    """

    symbols: dict[str, Any]
    trial: Trial
    logit: Any
    normalised: bool
    starts: dict[str, Any]
    updates: dict[str, Any]
    latents: dict[str, Any]


def trace(model: Model) -> Equations:
    """`logits` is never shown the trial, so no model can look at the outcome it predicts."""
    declared = declarations(model)
    symbols = {name: _symbols(model, name, member) for name, member in declared.items()}
    values = SimpleNamespace(**{name: _wrapped(symbol) for name, symbol in symbols.items()})
    for name, source, rule in rescalings(model):
        setattr(values, name, rule(getattr(values, source), values))
        symbols[name] = getattr(values, name).expression
    offered = Across("offered")(pt.as_tensor(np.float64(1)))
    trial = Trial(pt.dscalar("trial.reward"), pt.dscalar("trial.chosen"), offered)
    starts, assigned = {}, {}
    for part in with_terms(model):
        members = own_members(type(part))
        for name, member in members.items():
            if isinstance(member, Memory):
                starts[name] = _start(model, name, member, values)
        told = Trial(*map(Symbol, vars(trial).values()))
        returned, new = _call(part, symbols, "learn", told)
        if returned is not None:
            raise ModelError(
                f"{type(part).__name__}.learn returns a value, which would be lost. Assign it to a "
                "memory, as in self.value = ..."
            )
        for name, value in new.items():
            if not isinstance(members.get(name), Memory | Latent):
                raise ModelError(
                    f"{type(part).__name__}.learn assigns to {name!r}, which is not a Memory or a "
                    "Latent. Declare it as one, or make it a local variable."
                )
            assigned[name] = _scalar(part, name, value)

    who, logit = type(model).__name__, _logit(model, symbols)
    check_updates(who, assigned, declared, trial)
    assigned = resolved(assigned, declared, trial)
    check_foresight(who, logit, starts, assigned, declared)
    logit, *rest = merged([logit, *starts.values(), *assigned.values()])
    assigned = dict(zip(assigned, rest[len(starts) :], strict=True))
    starts = dict(zip(starts, rest, strict=False))
    updates = {name: new for name, new in assigned.items() if name in starts}
    latents = {name: new for name, new in assigned.items() if name not in starts}
    return Equations(symbols, trial, logit, _states_probabilities(model), starts, updates, latents)


def merged(variables: list[Any]) -> list[Any]:
    """The same expressions, rewired so that equal parts are one variable."""
    graph = FunctionGraph(outputs=variables, clone=False)
    MergeOptimizer().rewrite(graph)
    return list(graph.outputs)


def _symbols(model: Model, name: str, declaration: Any) -> Any:
    if getattr(declaration, "lags", None) is None:
        return pt.dscalar(name)
    lags = setting_value(model, declaration.lags)
    if not isinstance(lags, Integral) or isinstance(lags, bool) or not 1 <= int(lags) <= MOST_LAGS:
        raise ModelError(f"The lags must be a whole number from 1 to {MOST_LAGS}, not {lags!r}.")
    return tuple(pt.dscalar(f"{name} {k}") for k in range(lags))


def _wrapped(symbol: Any) -> Any:
    return tuple(map(Symbol, symbol)) if isinstance(symbol, tuple) else Symbol(symbol)


def _start(model: Model, name: str, memory: Memory, values: Any) -> Any:
    first: Any = memory.initial
    if isinstance(first, Declaration):
        first = getattr(values, name_of(model, first))
    elif callable(first):
        first = _guarded(model, f"{name}'s initial", vars(values), first, values)
    return _scalar(model, f"{name}'s initial", first)


def _states_probabilities(model: Model) -> bool:
    """Whichever of the two methods is defined last in the line of inheritance counts."""
    for base in type(model).__mro__[:-1]:
        if base is not Model and (own := {"logits", "probabilities"} & set(vars(base))):
            if len(own) > 1:
                raise ModelError(f"{base.__name__} must define logits or probabilities, not both.")
            return "probabilities" in own
    raise ModelError(f"{type(model).__name__} must define logits(self) or probabilities(self).")


def _logit(model: Model, symbols: dict[str, Any]) -> Any:
    method = "probabilities" if _states_probabilities(model) else "logits"
    result, assigned = _call(model, symbols, method)
    if assigned:
        raise ModelError(
            f"{type(model).__name__}.{method} assigns to {min(assigned)!r}. Only learn may do that."
        )
    stated = _scalar(model, method, result)
    return stated if method == "logits" else log(result).expression


def _call(
    model: Model, symbols: dict[str, Any], method: str, *args: Any
) -> tuple[Any, dict[str, Any]]:
    """Call a method on a stand-in whose attributes are symbols. Also return what it assigned."""
    own = {name: _wrapped(symbols[name]) for name in own_members(type(model)) if name in symbols}
    for name, term in terms(model).items():
        own[name] = 0 if term is None else Symbol(_logit(term, symbols))

    def assign(stand_in: Model, name: str, value: Any) -> None:
        memory = own_members(type(model)).get(name)
        if isinstance(memory, Memory) and memory.updates == "chosen action":
            update = Updated("action" in memory.per)
            value = Symbol(update(_scalar(model, name, value), symbols[name]))
        vars(stand_in)[name] = value

    stand_in: Any = object.__new__(
        type(type(model).__name__, (type(model),), {"__setattr__": assign})
    )
    attributes = vars(model) | own
    vars(stand_in).update(attributes)
    result = _guarded(model, method, own, getattr(stand_in, method), *args)
    return result, {n: v for n, v in vars(stand_in).items() if v is not attributes.get(n)}


def _guarded(model: Model, what: str, known: Any, function: Any, *args: Any) -> Any:
    """Call the user's code, and say where it failed and what to do."""
    inner = declarations(model).keys() - known
    try:
        return function(*args)
    except ModelError:
        raise
    except Exception as error:
        package = Path(__file__).parent.parent
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [f for f in frames if package not in Path(f.filename).parents]
        place = f" at `{theirs[0].line}`" if theirs and theirs[0].line else ""
        advice = _advice(error, known, inner, bool(theirs))
        raise ModelError(f"{type(model).__name__}.{what} failed{place}: {advice}") from error


def _advice(error: Exception, known: Any, inner: set[str], entered: bool) -> str:
    if isinstance(error, AttributeError) and isinstance(error.obj, Trial):
        own = "a trial has reward, chosen and offered"
        return f"{own}, but no {error.name}. Declare Column({error.name!r})."
    if isinstance(error, AttributeError) and error.name in inner:
        return f"{error.name} belongs to a term, which reads only as its logits."
    if isinstance(error, AttributeError) and not isinstance(error.obj, Symbol):
        close = get_close_matches(str(error.name), known, 1)
        return f"there is no {error.name}.{f' Did you mean {close[0]}?' if close else ''}"
    if not entered:
        return "the methods are logits(self), probabilities(self) and learn(self, trial)."
    if isinstance(error, TypeError | AttributeError | NotImplementedError):
        return (
            "its values are symbols, each for one action, so use where, maximum, log, exp, total "
            f"and the like from bayesrc.modeling in place of if, max, indexing, math and "
            f"NumPy ({error})."
        )
    return f"{error}."


def _scalar(model: Model, name: str, value: Any) -> Any:
    if not isinstance(value, Symbol | Number) or (expression := expression_of(value)).ndim:
        raise ModelError(f"{type(model).__name__}.{name} must give one number, not {value!r}.")
    return expression
