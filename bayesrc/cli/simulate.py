"""`bayesrc simulate`."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesrc as brc
from bayesrc.cli import designs, models
from bayesrc.cli.options import add_output, add_running, given
from bayesrc.cli.running import Reply, begin, finish

if TYPE_CHECKING:
    from bayesrc.trials.structure import Trials

PURPOSE = "let a model play your trials or a generated task, and write its choices"
EXAMPLES = """examples:
  bayesrc simulate set-size --out agents --subjects 30
  bayesrc simulate example --out again --truth beta=4 learning_rate=0.3 'tau=Normal(0, 0.2)'
  bayesrc simulate drawn-bandit --out planners --design blocks=40 --model DirichletBelief"""

TRIALS, TRUTHS, REWARD_TABLE = "trials.csv", "truths.csv", "reward_table.csv"


def add_options(parser: argparse.ArgumentParser) -> None:
    designs.add_design(parser)
    add_output(parser)
    add = parser.add_argument_group("the players").add_argument
    add("--model", default="DeltaRule", help=f"{models.MODEL_HELP} (default: DeltaRule)")
    add("--subjects", type=int, metavar="N", help="default: those of the trials, or else 20")
    models.add_definitions(parser)
    add_running(parser)


def run(options: argparse.Namespace) -> Reply:
    begin(options, [TRIALS, TRUTHS, REWARD_TABLE])
    design = designs.read_design(options)
    # Imported late, so that a faulty file is refused at once.
    import pandas as pd
    import xarray as xr

    from bayesrc.results import flattened, stored

    name, model = models.named_model(options.model, models.definitions(options.definitions))
    wanted = designs.read_truths(options, {name: model}, design).get(name)
    trials, truths = brc.simulate_study(model, design, wanted, **given(options, "subjects", "seed"))
    results = xr.DataTree.from_dict({"truths": truths})
    results.attrs = stored(trials)

    # As text, so that no label is altered for a spreadsheet's sake.
    files: dict[str, Any] = {
        TRIALS: trials.to_dataframe().to_csv(index=False),
        TRUTHS: pd.DataFrame({"subject": trials.subjects, **flattened(truths, ("subject",))}),
    }
    task = trials.task
    if task.reward_source == "table" and task.reward_table:
        table = pd.DataFrame(task.reward_table, index=list(task.actions)).T
        files[REWARD_TABLE] = table.to_csv(index_label="state")
    reply = finish(options, results, files)
    reading = [str(options.out / TRIALS), *_declarations(trials, options.out)]
    advice = f"To read it with its task: bayesrc analyze {shlex.join(reading)} --out DIR"
    return Reply(f"{reply.text}\n{advice}", reply.facts | {"read_with": reading})


def _declarations(trials: "Trials", folder: Path) -> list[str]:
    """The options that say what a table of trials cannot."""
    task, paid = trials.task, set(trials.reward[trials.answered].tolist())
    # Rewards that were scattered around a declared mean can leave the task's outcomes or range.
    listed = not task.outcomes_padded and paid <= set(task.outcomes or ())
    spanned = task.reward_range[0] <= min(paid) and max(paid) <= task.reward_range[1]
    pays = set((task.correct_pays or {}).values())
    options: dict[str, Any] = {
        "actions": task.actions,
        "outcomes": task.outcomes if listed else None,
        "reward-range": task.reward_range if spanned and not listed else None,
        "reward-table": [folder / REWARD_TABLE] if task.reward_source == "table" else None,
        "correct-pays": pays.pop() if len(pays) == 1 else None,
        "condition": task.condition and [task.condition],
        "horizon": task.horizon and [task.horizon],
        "practised": [] if task.practised else None,
    }
    return [
        word
        for name, values in options.items()
        if values is not None
        for word in (f"--{name}", *(str(value) for value in values))
    ]
