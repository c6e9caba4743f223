"""Models and formulas as they are typed on the command line."""

import argparse
import ast
import re
import runpy
import sys
import traceback
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesrc.errors import InputError, listing

if TYPE_CHECKING:
    from bayesrc.modeling import Model

MODEL_HELP = "as in Python: DeltaRule, 'DeltaRule(tau=0)', 'Lapse(RLWM + Perseveration)'"


def add_definitions(parser: argparse.ArgumentParser) -> None:
    """Add the user's own file of models."""
    about = "a Python file to run, whose models --model can then name"
    parser.add_argument("--definitions", metavar="FILE", type=Path, help=about)


def definitions(path: Path | None) -> dict[str, Any]:
    """Run the user's file, as Python would, and collect its classes of models."""
    from bayesrc.modeling import Model

    if path is None:
        return {}
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        names = runpy.run_path(str(path))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        place = f", line {lines[-1]}" if lines else ""
        raise InputError(f"{path}{place}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.pop(0)
    return {
        name: value for name, value in names.items() if Model in getattr(value, "__mro__", ())[1:]
    }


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


def named_model(text: str, own: dict[str, Any]) -> tuple[str, "Model"]:
    """From "M0=DeltaRule(tau=0)". Without a name, the text itself is the name."""
    name, equals, rest = text.partition("=")
    if equals and "(" not in name:
        return name.strip(), model(rest, own)
    return text.strip(), model(text, own)


def model(text: str, own: dict[str, Any] | None = None) -> "Model":
    """Build a model from its Python expression, which is read and never run.

    It may call the package's models, the user's `own`, `By`, and PyMC's distributions.
    """
    from bayesrc import models
    from bayesrc.modeling import Model

    known = {name: getattr(models, name) for name in models.__all__} | (own or {})
    plain = {name.lower(): name for name in known}
    text = re.sub(r"^[a-z-]+\b", lambda at: plain.get(at[0].replace("-", ""), at[0]), text.strip())
    try:
        built = _value(ast.parse(text, mode="eval").body, known)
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


def literal(text: str) -> Any:
    """A value written as in Python, a PyMC distribution, or a plain word."""
    node = ast.parse(text, mode="eval").body
    return text if isinstance(node, ast.Name) else _value(node, {})


def _value(node: ast.expr, known: dict[str, Any]) -> Any:
    value = partial(_value, known=known)
    match node:
        case ast.Name(name):
            return _maker(name, known)()
        case ast.Call(ast.Name(name), arguments, keywords):
            named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
            return _maker(name, known)(*map(value, arguments), **named)
        case ast.BinOp(left, ast.Add(), right):
            return value(left) + value(right)
        case ast.Dict(keys, values):
            return {value(k): value(v) for k, v in zip(keys, values, strict=True) if k}
    return ast.literal_eval(node)


def _maker(name: str, known: dict[str, Any]) -> Any:
    from bayesrc.modeling import By

    if name in known or name == "By":
        return known.get(name, By)
    import pymc as pm

    if pm.distributions.Distribution in getattr(getattr(pm, name, None), "__mro__", ()):
        return getattr(pm, name).dist
    raise InputError(
        f"There is no model or prior called {name}. The models and terms are "
        f"{listing(known, most=30)}. Load your own with --definitions. "
        "A column's name needs quotes."
    )
