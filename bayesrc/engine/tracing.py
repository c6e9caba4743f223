"""Run a model's methods once on symbols, to get its equations as scalar PyTensor graphs."""

import traceback
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from numbers import Real as Number
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytensor.tensor as pt
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import ancestors

from bayesrc.errors import ModelError
from bayesrc.modeling import Feedback, Latent, Memory, Model, Trial, log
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
    trial = Trial(reward=pt.dscalar("trial.reward"), chosen=pt.dscalar("trial.chosen"))
    starts, assigned = {}, {}
    for part in with_terms(model):
        members = own_members(type(part))
        for name, member in members.items():
            if isinstance(member, Memory):
                starts[name] = _start(model, name, member, values)
        _, new = _call(part, symbols, "learn", Trial(Symbol(trial.reward), Symbol(trial.chosen)))
        for name, value in new.items():
            if not isinstance(members.get(name), Memory | Latent):
                raise ModelError(
                    f"{type(part).__name__}.learn assigns to {name!r}, which is not a Memory or a "
                    "Latent. Declare it as one, or make it a local variable."
                )
            assigned[name] = _scalar(part, name, value)

    logit = _logit(model, symbols)
    logit, *rest = merged([logit, *starts.values(), *assigned.values()])
    starts, assigned = (
        dict(zip(names, part, strict=True))
        for names, part in ((starts, rest[: len(starts)]), (assigned, rest[len(starts) :]))
    )
    updates = {name: new for name, new in assigned.items() if name in starts}
    latents = {name: new for name, new in assigned.items() if name not in starts}
    equations = Equations(
        symbols, trial, logit, _states_probabilities(model), starts, updates, latents
    )
    _check_foresight(type(model).__name__, declared, equations)
    _check_scopes(type(model).__name__, declared, updates, trial)
    return equations


def merged(variables: list[Any]) -> list[Any]:
    """The same expressions, rewired so that equal parts are one variable."""
    graph = FunctionGraph(outputs=variables, clone=False)
    MergeOptimizer().rewrite(graph)
    return list(graph.outputs)


def kind_across(variable: Any) -> str | None:
    """Which function across actions gives this variable, if any does."""
    operation = variable.owner and variable.owner.op
    return operation.kind if isinstance(operation, Across) else None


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


def _check_foresight(model_name: str, declared: dict[str, Any], equations: Equations) -> None:
    """Refuse whatever would be read before it is known."""
    for variable in ancestors([equations.logit, *equations.starts.values()]):
        if kind_across(variable) == "taken" or isinstance(declared.get(variable.name), Feedback):
            raise ModelError(
                f"{model_name} uses {variable.name or 'taken()'} before the choice, so its "
                "predictions would look ahead. Only learn may use it."
            )
    for name, start in equations.starts.items():
        if any(kind_across(v) or v.name in equations.starts for v in ancestors([start])):
            raise ModelError(
                f"{model_name}.{name} must start at a value that needs no memory or sum."
            )
    for variable in ancestors(
        [equations.logit, *equations.updates.values(), *equations.latents.values()]
    ):
        if isinstance(declared.get(variable.name), Latent):
            raise ModelError(
                f"{model_name} reads {variable.name} before learn has assigned it. To keep a value "
                "for later trials, declare it as a Memory."
            )


def _check_scopes(
    model_name: str, declared: dict[str, Any], updates: dict[str, Any], trial: Trial
) -> None:
    """Refuse updates that treat a memory of the chosen action as if it moved for every action."""
    chosen_only = [name for name in updates if declared[name].updates == "chosen action"]
    for name, update in updates.items():
        used = set(ancestors([update], [v for v in ancestors([update]) if kind_across(v)]))
        if name in chosen_only and trial.chosen in used:
            raise ModelError(
                f"{model_name}.{name} uses trial.chosen, but only the chosen action's cell is "
                "updated. Declare it with Memory(updates='every action')."
            )
        for other in [] if name in chosen_only else chosen_only:
            if "action" in declared[other].per and updates[other].owner and updates[other] in used:
                raise ModelError(
                    f"{model_name}.{name} moves for every action, but reads the new {other}, which "
                    f"exists only for the chosen one. Update {name} before {other}, or use taken()."
                )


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
    stand_in, attributes = object.__new__(type(model)), vars(model) | own
    vars(stand_in).update(attributes)
    result = _guarded(model, method, own, getattr(stand_in, method), *args)
    return result, {n: v for n, v in vars(stand_in).items() if v is not attributes.get(n)}


def _guarded(model: Model, what: str, known: Any, function: Any, *args: Any) -> Any:
    """Call the user's code, and say where it failed and what to do."""
    try:
        return function(*args)
    except ModelError:
        raise
    except Exception as error:
        package = Path(__file__).parent.parent
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [f for f in frames if package not in Path(f.filename).parents]
        place = f" at `{theirs[0].line}`" if theirs and theirs[0].line else ""
        raise ModelError(
            f"{type(model).__name__}.{what} failed{place}: {_advice(error, known, bool(theirs))}"
        ) from error


def _advice(error: Exception, known: Any, entered: bool) -> str:
    if isinstance(error, AttributeError) and isinstance(error.obj, Trial):
        return (
            f"a trial has reward and chosen, but no {error.name}. Declare Column({error.name!r})."
        )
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
