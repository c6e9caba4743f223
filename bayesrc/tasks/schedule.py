"""Trials laid out for simulated subjects, with what every action would pay on each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError
from bayesrc.parallel import subject_rng
from bayesrc.tasks.generated import Block, GeneratedTask
from bayesrc.trials.environment import Environment
from bayesrc.trials.labels import BLANK
from bayesrc.trials.payoffs import Payoffs
from bayesrc.trials.structure import Trials


@dataclass(frozen=True)
class Schedule:
    """What a simulation plays. It stays inside the package, because its choices are not real.

    Attributes
    ----------
    stand_in
        The design. Its choices say only which trials are answered.
    payouts
        Shape (trial, action), drawn before any choice.
    """

    stand_in: Trials
    payouts: Floats

    def outcomes(self, rows: slice, replicates: int, rng: np.random.Generator) -> Floats:
        """As an `Environment` gives them."""
        return np.tile(self.payouts[rows], (replicates, 1, 1))


def generate(
    design: GeneratedTask, subjects: Sequence[Any], seed: int, length: int | None = None
) -> Schedule:
    """Draw each subject's blocks or, given a `length`, blocks up to that many trials."""
    drawn = [_blocks(design, subject_rng(seed, label, "design"), length) for label in subjects]
    blocks = [block for own, _ in drawn for block in own]
    sizes, counts = [len(block.state) for block in blocks], [len(own) for own, _ in drawn]
    block = np.repeat(np.arange(len(blocks), dtype=np.int32), sizes)
    missed = np.concatenate([missed for _, missed in drawn])
    payouts = np.concatenate([block.payouts for block in blocks]).astype(float)
    states, state = np.unique(np.concatenate([b.state for b in blocks]), return_inverse=True)
    correct = [block.correct for block in blocks if block.correct is not None]

    task = design.task
    columns = {
        name: np.concatenate([np.broadcast_to(b.covariates[name], b.state.shape) for b in blocks])
        for name in blocks[0].covariates
    }
    if design.full_feedback:
        columns |= {f"paid_{action}": payouts[:, at] for at, action in enumerate(task.actions)}
    stand_in = Trials(
        task=task,
        subjects=pd.Index(subjects),
        blocks=pd.Index(_count_within(counts)),
        states=pd.Index(states + 1),
        subject=np.repeat(np.arange(len(subjects), dtype=np.int32), counts)[block],
        block=block,
        state=state.astype(np.int32),
        action=np.where(missed, BLANK, 0).astype(np.int32),
        reward=np.where(missed, np.nan, payouts[:, 0]),
        trial=_count_within(sizes),
        row=np.arange(len(block)),
        available=np.ones(payouts.shape, bool) if task.visible == "one_new" else None,
        correct=np.concatenate(correct).astype(np.int32) if correct else None,
        covariates=pd.DataFrame(columns, index=pd.RangeIndex(len(block))),
        columns={role: role for role in ("subject", "block", "trial", "state", "action", "reward")},
    )
    return Schedule(stand_in, payouts)


def copy_subjects(
    trials: Trials,
    rewards: Environment | Payoffs,
    subjects: Sequence[Any],
    originals: Ints,
    seed: int,
    length: int | None = None,
) -> Schedule:
    """Give each new subject the trials of the real one at that position in `originals`.

    Given a `length`, those trials are cut short, or go round again as further blocks. `rewards`
    draws what the actions pay, or is the record of what they did pay.
    """
    rows, payouts, starts = [], [], []
    for label, original in zip(subjects, originals, strict=True):
        own = trials.rows_of(original)
        size = own.stop - own.start
        wanted = length or size
        rounds, rng = -(-wanted // size), subject_rng(seed, label, "design")
        if isinstance(rewards, Payoffs):
            drawn = np.tile(rewards.on(own), (rounds, 1, 1))
        else:
            drawn = rewards.outcomes(own, rounds, rng)
        rows.append(np.resize(np.arange(own.start, own.stop), wanted))
        payouts.append(drawn.reshape(-1, drawn.shape[2])[:wanted])
        starts.append(np.resize(np.diff(trials.block[own], prepend=-1) != 0, wanted))
    taken, first = np.concatenate(rows), np.concatenate(starts)
    names = "state", "action", "reward", "trial", "available", "correct"
    copied = {name: of[taken] for name in names if (of := getattr(trials, name)) is not None}
    stand_in = replace(
        trials,
        subjects=pd.Index(subjects),
        blocks=trials.blocks[trials.block[taken[first]]],
        subject=np.repeat(np.arange(len(rows), dtype=np.int32), [len(own) for own in rows]),
        block=first.cumsum(dtype=np.int32) - 1,
        row=np.arange(len(taken)),
        covariates=trials.covariates.iloc[taken].reset_index(drop=True),
        **copied,
    )
    return Schedule(stand_in, np.concatenate(payouts))


def _blocks(
    design: GeneratedTask, rng: np.random.Generator, length: int | None
) -> tuple[list[Block], Bools]:
    """One subject's blocks, and which of their trials are missed."""
    blocks: list[Block] = []
    total, task = 0, design.task
    while len(blocks) < design.blocks if length is None else total < length:
        block = design.draw_block(len(blocks), rng)
        if fault := block.fault(task):
            raise InputError(f"A block from {type(design).__name__}.draw_block {fault}.")
        blocks.append(block if length is None else _cut(block, length - total))
        total += len(blocks[-1].state)
    return blocks, rng.random(total) < design.miss_rate


def _cut(block: Block, most: int) -> Block:
    covariates = {name: of[:most] if np.ndim(of) else of for name, of in block.covariates.items()}
    correct = None if block.correct is None else block.correct[:most]
    return Block(block.state[:most], block.payouts[:most], correct, covariates)


def _count_within(sizes: Sequence[int]) -> Ints:
    """1, 2, ... within each run of these sizes."""
    return np.concatenate([np.arange(1, size + 1) for size in sizes])
