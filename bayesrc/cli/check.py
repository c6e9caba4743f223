"""`bayesrc check`."""

import argparse

from bayesrc.cli.data import add_data, read
from bayesrc.cli.running import Reply

PURPOSE = "show what is read from your files, and every row that is left out"
EXAMPLES = """examples:
  bayesrc check trials.xlsx
  bayesrc check psychopy_folder --state face --action key_resp.keys --reward points
  bayesrc check jspsych.csv --rows 'task = choice' 'block > 0'"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add_data(parser, condition="the column that the task varies")


def run(options: argparse.Namespace) -> Reply:
    from bayesrc.trials import overview

    facts = overview.facts(read(options))
    return Reply(overview.text(facts), facts)
