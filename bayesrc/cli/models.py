"""Models and formulas as they are typed on the command line."""

import argparse
import ast
import re
from typing import TYPE_CHECKING, Any

from bayesrc.errors import InputError, listing

if TYPE_CHECKING:
    from bayesrc.modeling import Model

MODEL_HELP = "as in Python: DeltaRule, 'DeltaRule(tau=0)', \"KnownValues(beta=By('load'))\""


def add_hierarchy(parser: argparse.ArgumentParser, formula: str) -> None:
    """Add the options of a hierarchy. `formula` is that option's help."""
    add = parser.add_argument_group("the hierarchy").add_argument
    add("--hierarchical", action="store_true", help="pool subjects; the next two imply it")
    add("--formula", action="append", default=[], metavar="'P ~ TERMS'", help=formula)
    add("--correlated", action="store_true", help="estimate correlations between subject effects")


def hierarchy(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords of a hierarchy. "M1: tau ~ group" is a formula for the model M1 alone."""
    formula: dict[str, Any] = {}
    for text in options.formula:
        left, tilde, right = text.partition("~")
        model, _, names = left.rpartition(":")
        if not tilde or not names.strip():
            raise InputError(f"A formula reads like 'tau ~ diagnosis', not {text!r}.")
        own = formula.setdefault(model.strip(), {}) if model else formula
        for name in map(str.strip, re.split("[+,]", names)):
            if name in own:
                raise InputError(f"There are two formulas for {name}. Join their terms with +.")
            own[name] = f"~{right}"
    pooled = options.hierarchical or options.correlated or bool(formula)
    return {"hierarchical": pooled, "formula": formula or None, "correlated": options.correlated}


def named_model(text: str) -> tuple[str, "Model"]:
    """From "M0=DeltaRule(tau=0)". Without a name, the text itself is the name."""
    name, equals, rest = text.partition("=")
    if equals and "(" not in name:
        return name.strip(), model(rest)
    return text.strip(), model(text)


def model(text: str) -> "Model":
    """Build a model from its Python expression, which is read and never run.

    It may call the package's models, `By`, and PyMC's distributions by their plain names.
    """
    from bayesrc.modeling import Model

    text = re.sub(r"^[a-z-]+", lambda name: name[0].title().replace("-", ""), text.strip())
    try:
        built = _value(ast.parse(text, mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"The model {text!r} cannot be read ({error}). Write it as in Python, with names in "
            "quotes: \"DeltaRule(tau=0, beta=By('set_size'))\"."
        ) from error
    if not isinstance(built, Model):
        raise InputError(f"{text!r} is not a model.")
    return built


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Name(name):
            return _maker(name)()
        case ast.Call(ast.Name(name), arguments, keywords):
            named = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            return _maker(name)(*map(_value, arguments), **named)
        case ast.Dict(keys, values):
            return {_value(k): _value(v) for k, v in zip(keys, values, strict=True) if k}
    return ast.literal_eval(node)


def _maker(name: str) -> Any:
    from bayesrc import models
    from bayesrc.modeling import By

    if name in models.__all__ or name == "By":
        return getattr(models, name, By)
    import pymc as pm

    found = getattr(pm, name, None)
    if pm.distributions.Distribution in getattr(found, "__mro__", ()):
        return getattr(pm, name).dist
    raise InputError(
        f"There is no model or prior called {name}. The models and terms are "
        f"{listing(models.__all__, most=30)}. A column's name needs quotes."
    )
