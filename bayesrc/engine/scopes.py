"""Which cells an expression speaks of, and the mistakes that this makes possible."""

from functools import cache
from typing import Any

import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.graph.traversal import ancestors

from bayesrc.errors import ModelError
from bayesrc.modeling import Column, ExpectedReward, Feedback, Latent, Memory, Trial
from bayesrc.modeling.actions import Across


class Updated(Op):
    """A memory that `learn` has assigned for the chosen action: its new value, and its old one."""

    __props__ = ("per_action",)

    def __init__(self, per_action: bool) -> None:
        self.per_action = per_action

    def make_node(self, new: Any, old: Any) -> Any:
        return Apply(self, [new, old], [pt.dscalar()])

    def perform(self, *arguments: Any) -> None:
        raise NotImplementedError


def kind_across(variable: Any) -> str | None:
    """Which function across actions gives this variable, if any does."""
    operation = variable.owner and variable.owner.op
    return operation.kind if isinstance(operation, Across) else None


def resolved(assigned: dict[str, Any], declared: dict[str, Any], trial: Trial) -> dict[str, Any]:
    """Without `Updated`. In a sum, or another action's cell, only the chosen cell has moved."""

    @cache
    def seen(variable: Any, from_every_action: bool) -> Any:
        if variable.owner is None:
            return variable
        operation, operands = variable.owner.op, variable.owner.inputs
        if isinstance(operation, Updated):
            new = seen(operands[0], False)
            if not from_every_action:
                return new
            new = Across("taken")(new)
            return pt.switch(trial.chosen, new, operands[1]) if operation.per_action else new
        if kind_across(variable) not in (None, "offered"):
            from_every_action = kind_across(variable) != "taken"
        return operation(*(seen(operand, from_every_action) for operand in operands))

    return {name: seen(new, _moves_others(declared[name])) for name, new in assigned.items()}


def check_updates(
    who: str, assigned: dict[str, Any], declared: dict[str, Any], trial: Trial
) -> None:
    """Refuse updates that cannot mean what they seem to."""
    if not assigned and (memories := [n for n, of in declared.items() if isinstance(of, Memory)]):
        raise ModelError(
            f"{who} never assigns to its memory {memories[0]}. Do so in learn(self, trial)."
        )
    for name, new in assigned.items():
        own, scope = _own_cell(new), getattr(declared[name], "updates", None)
        if scope == "chosen action" and trial.chosen in own:
            raise ModelError(
                f"{who}.{name} uses trial.chosen, but only the chosen action's cell is updated. "
                "Declare it with Memory(updates='every action')."
            )
        sums = [variable for variable in own if kind_across(variable) not in (None, "taken")]
        per_state = (getattr(declared.get(v.name), "per", ()) for v in ancestors(sums))
        if scope == "every cell" and any("state" in per for per in per_state):
            raise ModelError(
                f"{who}.{name} updates every state's cells, but a sum over actions is only found "
                "for the current state. If that is what you mean, put it inside taken()."
            )


def check_foresight(
    who: str, logit: Any, starts: dict[str, Any], assigned: dict[str, Any], declared: dict[str, Any]
) -> None:
    """Refuse whatever would be read before it is known."""
    for variable in ancestors([logit, *starts.values()]):
        if kind_across(variable) == "taken" or isinstance(declared.get(variable.name), Feedback):
            raise ModelError(
                f"{who} uses {variable.name or 'taken()'} before the choice, so its predictions "
                "would look ahead. Only learn may use it."
            )
    early = swept(assigned, declared)
    for name, start in starts.items():
        for variable in ancestors([start]):
            if kind_across(variable) or variable.name in starts:
                raise ModelError(f"{who}.{name} must start at a value that needs no memory or sum.")
            if name in early and isinstance(declared.get(variable.name), Column | ExpectedReward):
                raise ModelError(
                    f"{who}.{name} is needed in states that have not been seen yet, so it cannot "
                    f"start at {variable.name}."
                )
    for variable in ancestors([logit, *assigned.values()]):
        if isinstance(declared.get(variable.name), Latent):
            raise ModelError(
                f"{who} reads {variable.name} before learn has assigned it. To keep a value for "
                "later trials, declare it as a Memory."
            )


def swept(assigned: dict[str, Any], declared: dict[str, Any]) -> set[str]:
    """The memories that an update of every cell needs in all states, from the block's start."""
    sweeping = [n for n in assigned if getattr(declared[n], "updates", None) == "every cell"]
    read = {variable.name for name in sweeping for variable in _own_cell(assigned[name])}
    return {
        name for name in {*sweeping, *read} if "state" in getattr(declared.get(name), "per", ())
    }


def read_when_not_offered(assigned: dict[str, Any], declared: dict[str, Any]) -> set[str]:
    """The symbols that some update reads for every action, without asking if it is on offer."""
    used = [_own_cell(new) for name, new in assigned.items() if _moves_others(declared[name])]
    unguarded = [own for own in used if "offered" not in map(kind_across, own)]
    return {variable.name for own in unguarded for variable in own}


def _moves_others(declaration: Any) -> bool:
    return getattr(declaration, "updates", "chosen action") != "chosen action"


def _own_cell(variable: Any) -> set[Any]:
    """What an expression reads, without entering the functions across actions."""
    return set(ancestors([variable], [v for v in ancestors([variable]) if kind_across(v)]))
