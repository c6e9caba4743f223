"""`bayesrc plan`."""

import argparse

import bayesrc as brc
from bayesrc.cli.options import SEVERAL, add_output, given
from bayesrc.cli.running import Reply, begin, finish
from bayesrc.workflow import output

PURPOSE = "show what perceived control and the cost of computation do to values and choices"
EXAMPLES = """examples:
  bayesrc plan --out plan
  bayesrc plan --out small --arms 2 --outcomes 0 1 --horizon 10 --alpha 0.1 1 10 --cost 0.01"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    numbers = {"type": float, "metavar": "X", **SEVERAL}
    add = parser.add_argument_group("the agents").add_argument
    add("--alpha", **numbers, help="prior counts; higher is less control (default: 0.01 to 10)")
    add("--cost", **numbers, help="of one simulation, in reward (default: 0.03 0.1 0.3)")
    add("--beta", **numbers, help="of the softmax planner (default: 1)")
    add("--sample-precision", type=float, metavar="X", help="of one simulation (default: 1)")

    add = parser.add_argument_group("the game").add_argument
    add("--arms", dest="n_arms", type=int, metavar="N", help="default: 8")
    add("--outcomes", dest="rewards", **numbers, help="all that a reward can be (default: 0 to 9)")
    add("--horizon", type=int, metavar="N", help="choices in a game (default: 8)")
    add("--visible", choices=("one_new", "all"), help="default: the arms tried, and one new one")
    add("--environment-alpha", type=float, metavar="X", help="of the real arms (default: 0.1)")
    add("--games", type=int, metavar="N", help="simulated for each agent (default: 2000)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")


def run(options: argparse.Namespace) -> Reply:
    files = output.PLAN_TABLE, output.PLAN_PLOT
    begin(options, files)
    import xarray as xr

    from bayesrc.results import software

    names = "alpha", "cost", "beta", "sample_precision", "n_arms", "rewards", "horizon", "visible"
    planned = brc.plan(**given(options, *names, "environment_alpha", "games", "seed"))
    results = xr.DataTree.from_dict({"plan": planned})
    results.attrs = software() | {"seed": options.seed}
    return finish(options, results, output.filled(results, files))
