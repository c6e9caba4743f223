"""`bayesrc analyze`."""

import argparse

import bayesrc as brc
from bayesrc.cli.data import add_data, read
from bayesrc.cli.options import add_output, add_running, given
from bayesrc.cli.report import finish_with_report
from bayesrc.cli.running import Reply, begin
from bayesrc.report.files import REPORT
from bayesrc.workflow import output

PURPOSE = "place each subject against the reward-complexity frontier, and compare policies"
EXAMPLES = """examples:
  bayesrc analyze example --out results
  bayesrc analyze collins2014 --out patients --group diagnosis
  bayesrc analyze example-bandit --out control --model dirichlet-belief --group group
  bayesrc analyze trials.csv --out mine --subject ID --correct best_key --missed=-1"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add_data(parser, condition="split the trade-off, and fit a beta, by this column")
    add_output(parser)
    add = parser.add_argument_group("the analysis").add_argument
    models = "delta-rule", "known-values", "dirichlet-belief"
    add("--model", choices=models, help="default: known values if the task is practised")
    add("--group", metavar="NAME", help="compare the groups of subjects that this column names")
    add("--one-beta", action="store_true", help="fit one beta for all levels of the condition")
    add("--bins", type=int, metavar="N", help="outcomes for dirichlet-belief's continuous rewards")
    add("--units", choices=("nats", "bits"), default="nats", help="of complexity (default: nats)")
    add_running(parser)


def run(options: argparse.Namespace) -> Reply:
    files = [output.SUBJECTS, output.FRONTIER]
    files += [output.GROUP_VALUES, output.CONTRASTS] if options.group else []
    names = "model", "condition", "group", "one_beta", "bins", "units", "seed", "workers"
    begin(options, [*files, REPORT])
    trials = read(options)
    results = brc.analyze(trials, **given(options, *names))
    return finish_with_report(options, results, files)
