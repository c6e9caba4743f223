"""What players know of a bandit game: how long it lasts, and which arms it shows."""

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Ints
from bayesrc.errors import InputError, counted, listing, require_count
from bayesrc.trials.structure import Trials


def horizon_notes(trials: Trials, horizon: int) -> list[str]:
    """Refuse games that last longer than players were told, and note those that are shorter."""
    require_count("horizon", horizon)
    if (late := trials.answered & (trials.earlier_visits >= horizon)).any():
        raise InputError(
            f"The horizon is {horizon} choices, but subject "
            f"{listing(trials.subjects[np.unique(trials.subject[late])])} has a longer game. Each "
            "game must be a block of its own."
        )
    lengths = pd.Series(trials.answered).groupby([trials.block, trials.state]).agg(["size", "any"])
    if not (short := int(((lengths["size"] < horizon) & lengths["any"]).sum())):
        return []
    return [
        f"{counted(short, 'game')} had fewer than the horizon's {horizon} trials. They count as "
        "cut off at the end, so keep a row for any trial that was missed."
    ]


def shows_one_new(trials: Trials) -> bool:
    """Whether every trial offered the arms tried in its game, and one that was not."""
    if trials.available is None:
        return False
    tried, offered = _tried(trials)[trials.answered], trials.available[trials.answered]
    n_new = (offered & ~tried).sum(axis=1)
    return bool((offered >= tried).all() and (n_new == ~tried.all(axis=1)).all())


def one_new_offers(trials: Trials) -> Bools:
    """The offers of a task that shows the arms tried and one more."""
    if trials.available is not None:
        if not shows_one_new(trials):
            raise InputError(
                "visible is 'one_new', but the available actions are not always those tried in the "
                "game and one more."
            )
        return trials.available
    tried = _tried(trials)
    offered = tried | ((~tried).cumsum(axis=1) == 1)
    if (unseen := trials.answered & ~offered[np.arange(len(trials)), trials.action]).any():
        raise InputError(
            "With visible='one_new', arms appear in the order of the actions, but subject "
            f"{listing(trials.subjects[np.unique(trials.subject[unseen])])} chose one out of turn. "
            "Number each game's arms as they appeared, or give a column of the available ones."
        )
    return offered


def appearance(trials: Trials, rows: slice) -> Ints:
    """Shape (trial, action): the order in which the trial's game showed its arms, from 0."""
    offered = pd.DataFrame(trials.answered[rows, None] & trials.available[rows])  # type: ignore[index]
    times = offered.groupby([trials.block[rows], trials.state[rows]]).transform("sum").to_numpy()
    return np.argsort(np.argsort(-times, axis=1, kind="stable"), axis=1).astype(np.int32)


def _tried(trials: Trials) -> Bools:
    taken = trials.action[:, None] == np.arange(len(trials.task.actions))
    so_far = pd.DataFrame(taken).groupby([trials.block, trials.state]).cumsum().to_numpy()
    return so_far > taken
