"""What a model reads from the task or the trials, as a number for each trial and action."""

import numpy as np

from bayesrc.engine.planned import outcome_values
from bayesrc.errors import InputError
from bayesrc.modeling import Model, OutcomeCount
from bayesrc.modeling.model import setting_value
from bayesrc.modeling.parameters import Declaration
from bayesrc.trials.payoffs import Payoffs, complete_payoffs
from bayesrc.trials.structure import Trials


def read_input(model: Model, declaration: Declaration, trials: Trials) -> Payoffs:
    """Rows of values by action, and each trial's row."""
    if isinstance(declaration, OutcomeCount):
        count = len(outcome_values(trials.task, setting_value(model, declaration.bins)))
        everyone = np.broadcast_to(0, len(trials))
        return Payoffs(np.full((1, len(trials.task.actions)), float(count)), everyone)
    if not trials.task.rewards_declared:
        raise InputError(
            f"{type(model).__name__} needs the task's rewards. Name the column of correct actions "
            "with the correct option, or give a reward table. An estimate from the observed "
            "rewards will not do, as each prediction would then see its own outcome."
        )
    return complete_payoffs(trials)
