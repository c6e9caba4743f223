"""`bayesrc compare`."""

import argparse
from typing import Any

from bayesrc.cli import models
from bayesrc.cli.data import add_data, read
from bayesrc.cli.options import SEVERAL, add_output, add_running, given
from bayesrc.cli.report import finish_with_report
from bayesrc.cli.running import Reply, begin
from bayesrc.errors import InputError
from bayesrc.report.files import REPORT
from bayesrc.workflow import output

PURPOSE = "compare models by their evidence, or by cross-validation"
EXAMPLES = """examples:
  bayesrc compare example --out models --model 'M0=DeltaRule(tau=0)' M1=DeltaRule LaggedRegression
  bayesrc compare collins2014 --out groups --model 'DeltaRule(tau=0)' DeltaRule --group diagnosis
  bayesrc compare collins2014 --out cv --model alike=DeltaRule apart=DeltaRule \\
      --leave-out subject --formula 'apart: learning_rate ~ diagnosis'"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add_data(parser, condition="the column that the task varies")
    add_output(parser)
    add = parser.add_argument_group("the comparison").add_argument
    add("--model", metavar="[NAME=]MODEL", **SEVERAL, required=True, help=models.MODEL_HELP)
    add("--method", choices=("marginal", "bic"), help="of the evidence (default: marginal)")
    add("--prior-count", type=float, metavar="N", help="of each model's frequency (default: 1)")
    add("--family", metavar="NAME=M1,M2", **SEVERAL, help="also compare these families of models")
    add("--group", metavar="NAME", help="test whether these groups share frequencies of models")
    add("--across", metavar="NAME", help="test whether subjects keep one model across its levels")
    add("--leave-out", choices=("block", "subject"), help="also cross-validate")
    models.add_hierarchy(parser, formula="for cross-validation; start with 'NAME:' for one model")
    models.add_definitions(parser)
    add_running(parser)


def run(options: argparse.Namespace) -> Reply:
    files, hierarchy = [output.SUBJECTS], models.hierarchy(options)
    if hierarchy["hierarchical"] and not options.leave_out:
        raise InputError(
            "Evidence is computed for each subject alone. To compare hierarchies, add "
            "--leave-out block or --leave-out subject."
        )
    begin(options, [*files, REPORT])
    trials = read(options)
    # Imported late, so that a faulty file is refused at once.
    from bayesrc.workflow.fitting import compare_and_validate

    own = models.definitions(options.definitions)
    comparing = given(options, "method", "prior_count", "group") | {"condition": options.across}
    if options.family:
        comparing["families"] = _distinct("families", [_family(text) for text in options.family])
    results = compare_and_validate(
        _distinct("models", [models.named_model(text, own) for text in options.model]),
        trials,
        comparing,
        hierarchy | {"leave_out": options.leave_out} if options.leave_out else None,
        **given(options, "seed", "workers"),
    )
    return finish_with_report(options, results, files)


def _family(text: str) -> tuple[str, list[str]]:
    name, equals, members = text.partition("=")
    if not equals:
        raise InputError(f"A family reads like 'sticky=M1,M2', not {text!r}.")
    return name.strip(), [member.strip() for member in members.split(",")]


def _distinct(what: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two {what} are called {repeated[0]!r}. Give each its own NAME=.")
    return dict(pairs)
