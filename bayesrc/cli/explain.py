"""`bayesrc explain`."""

import argparse

import bayesrc as brc
from bayesrc.cli.data import add_data, read
from bayesrc.cli.options import SEVERAL, add_output, add_running, given
from bayesrc.cli.report import finish_with_report
from bayesrc.cli.running import Reply, begin
from bayesrc.report.files import REPORT

PURPOSE = "weigh helplessness against its rivals as the reason why two groups plan differently"
EXAMPLES = """examples:
  bayesrc explain example-bandit --out why --group group
  bayesrc explain bandit.csv --out why --group diagnosis --horizon 8 --visible one_new"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add_data(parser, condition="the column that the task varies")
    add_output(parser)
    add = parser.add_argument_group("the comparison").add_argument
    add("--group", metavar="NAME", required=True, help="the column that names the two groups")
    add(
        "--explanations",
        metavar="NAME",
        **SEVERAL,
        help="default: helplessness 'impaired learning' 'costlier computation' 'noisier choice'",
    )
    add("--depths", type=int, metavar="N", **SEVERAL, help="default: 1, 2 and the horizon")
    add("--bins", type=int, metavar="N", help="outcomes into which to divide continuous rewards")
    add_running(parser)


def run(options: argparse.Namespace) -> Reply:
    begin(options, [REPORT])
    trials = read(options)
    import xarray as xr

    from bayesrc.results import stored
    from bayesrc.workflow.fitting import membership

    names = "group", "explanations", "depths", "bins", "seed", "workers"
    compared = brc.compare_explanations(trials, **given(options, *names))
    results = xr.DataTree.from_dict(
        {"explanations": compared, "groups": membership(trials, options.group)}
    )
    results.attrs = stored(trials)
    return finish_with_report(options, results, [])
