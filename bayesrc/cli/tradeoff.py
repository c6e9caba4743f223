"""`bayesrc tradeoff`."""

import argparse

import bayesrc as brc
from bayesrc.cli.data import add_data, read
from bayesrc.cli.options import add_output, add_running, given
from bayesrc.cli.report import finish_with_report
from bayesrc.cli.running import Reply, begin
from bayesrc.report.files import REPORT
from bayesrc.workflow import output

PURPOSE = "measure each subject's complexity, reward and bias, without fitting a model"
EXAMPLES = """examples:
  bayesrc tradeoff example --out tradeoff
  bayesrc tradeoff collins2014 --out patients --group diagnosis --units bits"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add_data(parser, condition="split the trade-off by this column")
    add_output(parser)
    add = parser.add_argument_group("the trade-off").add_argument
    add("--group", metavar="NAME", help="compare the groups of subjects that this column names")
    add("--units", choices=("nats", "bits"), default="nats", help="of complexity (default: nats)")
    add_running(parser)


def run(options: argparse.Namespace) -> Reply:
    files = [output.SUBJECTS, output.FRONTIER]
    begin(options, [*files, REPORT])
    trials = read(options)
    import xarray as xr

    from bayesrc.results import stored

    condition = options.condition or trials.task.condition
    by = None if condition == options.group else condition
    placed = brc.tradeoff(trials, by, **given(options, "group", "units", "seed", "workers"))
    results = xr.DataTree.from_dict({"tradeoff": placed})
    results.attrs = stored(trials)
    return finish_with_report(options, results, files)
