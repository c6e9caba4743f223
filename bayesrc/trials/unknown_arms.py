"""Rewards for simulations where the task does not say what its actions pay.

Resampling an arm's own rewards would be biased: people leave an arm after bad luck, and it would
then pay badly for ever. So each replicate draws each arm's distribution from a Dirichlet-process
posterior. Its base is what arms paid when first tried in a block, which no
choice can have selected.
"""

import numpy as np
import pandas as pd

from bayesrc.arrays import Floats, Ints

# The base's weight, in pulls: from arms that always pay the same, to arms that are all alike.
_CONCENTRATIONS = np.append(0, np.geomspace(0.1, 100, 31))
# With this many first pulls of every action in a state, each action has a base of its own.
_ENOUGH_FIRST_PULLS = 10
_ATOMS = 1 << 14


def concentration(pulls: Ints, reward: Floats, n_actions: int) -> float:
    """The base's weight that best predicts each reward from the same arm's earlier ones.

    `pulls` has rows for each trial's situation, block, state and action. An arm is one action in
    one situation: a state, in a scope within which rewards stay alike.
    """
    arm, kind, base = _arms(pulls, reward, n_actions)
    answered = np.flatnonzero(pulls[3] >= 0)
    taken, paid = (answered, pulls[3, answered]), reward[answered]
    by_arm = pd.Series(paid).groupby(arm[taken])
    earlier, before = by_arm.cumcount().to_numpy(), by_arm.cumsum().to_numpy() - paid
    later, usual = earlier > 0, base.means[kind[taken]]
    predictions = ((before + c * usual)[later] / (earlier[later] + c) for c in _CONCENTRATIONS)
    errors = [((paid[later] - predicted) ** 2).sum() for predicted in predictions]
    return float(_CONCENTRATIONS[np.argmin(errors)]) if later.any() else 1.0


def _arms(pulls: Ints, reward: Floats, n_actions: int) -> tuple[Ints, Ints, "Pools"]:
    """By trial and action, the arm and its base. Then the bases: each block's first pulls."""
    arm, kind = (
        pd.factorize(of)[0][:, None] * n_actions + np.arange(n_actions) for of in pulls[::2]
    )
    first = np.flatnonzero(~pd.DataFrame(pulls[1:].T).duplicated() & (pulls[3] >= 0))
    tried = np.bincount(kind[first, pulls[3, first]], minlength=kind.max(initial=0) + 1)
    if tried[kind[first]].min(initial=_ENOUGH_FIRST_PULLS) < _ENOUGH_FIRST_PULLS:
        kind = 0 * kind
    return arm, kind, Pools(kind[first, pulls[3, first]], reward[first], len(tried))


def draw_rewards(
    pulls: Ints,
    reward: Floats,
    weight: Floats,
    shape: tuple[int, int, int],
    rng: np.random.Generator,
) -> Floats:
    """Shape (replicate, trial, action), from one subject's trials and the base's weight on each."""
    replicates, answered = shape[0], np.flatnonzero(pulls[3] >= 0)
    arm, kind, base = _arms(pulls, reward, shape[2])
    own, weight = (
        Pools(arm[answered, pulls[3, answered]], reward[answered], arm.max() + 1),
        weight[:, None],
    )

    # Geometric weights on a run of atoms make two pulls alike as often as the process would.
    size = own.sizes[arm]
    runs = rng.integers(_ATOMS, size=(replicates, arm.max() + 1))[:, arm]
    atom = (runs + rng.geometric(2 / (2 + weight + size), shape)) % _ATOMS
    source, which = rng.random((2, _ATOMS))[:, atom]
    return np.where(source * (size + weight) < size, own.draw(arm, which), base.draw(kind, which))


class Pools:
    """Rewards, sorted into numbered pools. An empty pool gives NaN."""

    def __init__(self, pool: Ints, rewards: Floats, n_pools: int) -> None:
        self.sizes = np.bincount(pool, minlength=n_pools)
        sums = np.bincount(pool, rewards, n_pools)
        self.means = np.where(self.sizes > 0, sums / self.sizes.clip(1), np.nan)
        self._rewards = np.append(rewards[np.argsort(pool, kind="stable")], np.nan)
        self._starts = np.where(self.sizes > 0, self.sizes.cumsum() - self.sizes, -1)

    def draw(self, pool: Ints, uniform: Floats) -> Floats:
        return self._rewards[self._starts[pool] + (uniform * self.sizes[pool]).astype(int)]
