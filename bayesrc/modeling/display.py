"""A model as a notebook shows it."""

import inspect
from html import escape
from numbers import Real
from typing import Any

import pandas as pd

from bayesrc.modeling.model import Model, chosen_options, declarations, rescalings, with_terms
from bayesrc.modeling.parameters import Parameter, Positive, Setting, Unit, shown

_SCALED = {
    None: "",
    "reward": ", in units of the rewards' range",
    "per reward": ", for rewards that span 1",
}


def model_html(model: Model) -> str:
    """Its equations, and a row for each parameter and setting."""
    options, rows = chosen_options(model), {}
    derived = {follows: f"follows from {fitted}" for follows, fitted, _ in rescalings(model)}
    for name, member in declarations(model).items():
        if isinstance(member, Setting):
            rows[name] = f"a setting: {shown(options.get(name, member.default))}"
        elif isinstance(member, Parameter):
            rows[name] = derived.get(name) or _treatment(member, options.get(name, member.fixed))
    docs = (inspect.cleandoc(type(part).__doc__ or "") for part in with_terms(model))
    equations = "".join(f"<p>{escape(doc.partition('\n\n')[0])}</p>" for doc in docs if doc)
    with pd.option_context("display.max_colwidth", None):
        table = pd.Series(rows, dtype=object).to_frame().to_html(header=False, border=0)
    return f"<div><p><b><code>{escape(repr(model))}</code></b></p>{equations}{table}</div>"


def _treatment(parameter: Parameter, choice: Any) -> str:
    if isinstance(choice, Real):
        return f"fixed at {choice}"
    if choice is not None and not callable(choice):
        return shown(choice)
    scale = "Log" if isinstance(parameter, Positive) else "Logit" * isinstance(parameter, Unit)
    prior = f"{scale}Normal({parameter.mean:.3g}, {parameter.sd:.3g}){_SCALED[parameter.unit]}"
    if within := getattr(parameter, "within", None):
        prior += f", from {within[0]:g} to {within[1]:g}"
    return f"{prior}, unless the task fixes it" if choice else prior
