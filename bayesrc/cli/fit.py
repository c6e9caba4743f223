"""`bayesrc fit`."""

import argparse

from bayesrc.cli import models
from bayesrc.cli.data import add_data, read
from bayesrc.cli.options import add_output, add_running, given
from bayesrc.cli.report import finish_with_report
from bayesrc.cli.running import Reply, begin
from bayesrc.errors import InputError
from bayesrc.report.files import REPORT
from bayesrc.workflow import output

PURPOSE = "fit one model to each subject or in a hierarchy, and check it"
EXAMPLES = """examples:
  bayesrc fit example --out lags --model LaggedRegression --method mle
  bayesrc fit collins2014 --out patients --formula 'beta, tau ~ diagnosis'
  bayesrc fit collins2014 --out checked --hierarchical --posterior-check --group diagnosis"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add_data(parser, condition="the column that the task varies; checks are split by it")
    add_output(parser)
    add = parser.add_argument_group("the fit").add_argument
    add("--model", default="DeltaRule", help=f"{models.MODEL_HELP} (default: DeltaRule)")
    add("--method", choices=("nuts", "map", "mle"), help="default: nuts")
    for name, default in ("draws", 1000), ("tune", 400), ("chains", 4):
        add(f"--{name}", type=int, metavar="N", help=f"default: {default}")
    add("--target-accept", type=float, metavar="P", help="default: 0.8")
    units = "trial", "block", "subject"
    add("--log-likelihood", nargs="?", const=True, choices=units, help="store it, for ArviZ's loo")
    models.add_hierarchy(parser, formula="such as 'tau ~ diagnosis * drug'; may be repeated")

    add = parser.add_argument_group("checks and latents").add_argument
    add("--prior-check", action="store_true", help="play the task with draws from the prior")
    add("--posterior-check", action="store_true", help="play the task with the fitted values")
    add("--sampler-plots", action="store_true", help="save ArviZ's trace, rank, forest and energy")
    add("--group", metavar="NAME", help="split the checks and the subjects' means by this column")
    add(
        "--latents", action="store_true", help="write each trial's values, errors and probabilities"
    )
    models.add_definitions(parser)
    add_running(parser)


def run(options: argparse.Namespace) -> Reply:
    hierarchy = models.hierarchy(options)
    checked = options.prior_check or options.posterior_check
    if options.group and hierarchy["hierarchical"] and not checked:
        raise InputError(
            "In a hierarchy, --group splits only the checks. To compare the groups, give a formula "
            f"such as --formula 'tau ~ {options.group}'."
        )
    if options.sampler_plots and options.method in ("map", "mle"):
        raise InputError("--sampler-plots needs --method nuts.")
    wanted = {
        output.SUBJECTS: True,
        output.GROUP_VALUES: True,
        output.CONTRASTS: hierarchy["hierarchical"],
        output.LATENTS: options.latents,
        output.PRIOR_CHECK: options.prior_check,
        output.POSTERIOR_CHECK: options.posterior_check,
        **dict.fromkeys(output.SAMPLER_PLOTS, options.sampler_plots),
    }
    files = [name for name, asked in wanted.items() if asked]
    begin(options, [*files, REPORT])
    trials = read(options)
    # Imported late, so that a faulty file is refused at once.
    from bayesrc.workflow.fitting import fit_and_check

    results = fit_and_check(
        models.model(options.model, models.definitions(options.definitions)),
        trials,
        hierarchy,
        given(options, "method", "draws", "tune", "chains", "target_accept", "log_likelihood"),
        **given(
            options,
            "prior_check",
            "posterior_check",
            "latents",
            "group",
            "condition",
            "seed",
            "workers",
        ),
    )
    return finish_with_report(options, results, files)
