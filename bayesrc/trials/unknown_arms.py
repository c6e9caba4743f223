"""Rewards for simulations where the task does not say what its actions pay.

Resampling an arm's own rewards would be biased: people leave an arm after bad luck, and it would
then pay badly for ever. So each replicate draws each arm's distribution from a Dirichlet-process
posterior. Its base is what arms paid when first tried, which no choice can have selected.
"""

import numpy as np
import pandas as pd

from bayesrc.arrays import Floats, Ints

# The base's weight, in pulls: from arms that always pay the same, to arms that are all alike.
_CONCENTRATIONS = np.append(0, np.geomspace(0.1, 100, 31))
# With this many first pulls of every action in a state, each action has a base of its own.
_ENOUGH_FIRST_PULLS = 10
_ATOMS = 1 << 14


def concentration(
    situation: Ints, state: Ints, action: Ints, reward: Floats, n_actions: int
) -> float:
    """The base's weight that best predicts each reward from the same arm's earlier ones.

    An arm is one action in one `situation`: a state, in a scope within which rewards stay alike.
    """
    answered = action >= 0
    action, paid = action[answered], reward[answered]
    arm, kind = (pd.factorize(of[answered])[0] * n_actions + action for of in (situation, state))
    earlier, usual, _ = _base(arm, kind, paid)
    before = pd.Series(paid).groupby(arm).cumsum().to_numpy() - paid
    later = earlier > 0
    predictions = ((before + c * usual)[later] / (earlier[later] + c) for c in _CONCENTRATIONS)
    errors = [((paid[later] - predicted) ** 2).sum() for predicted in predictions]
    return float(_CONCENTRATIONS[np.argmin(errors)]) if later.any() else 1.0


def _base(arm: Ints, kind: Ints, paid: Floats) -> tuple[Ints, Floats, "Pools"]:
    """For each pull, the arm's earlier pulls and its base's mean. Then the bases."""
    earlier = pd.Series(paid).groupby(arm).cumcount().to_numpy()
    first = earlier == 0
    if np.bincount(kind[first], minlength=1).min() < _ENOUGH_FIRST_PULLS:
        kind = 0 * kind
    pools = Pools(kind[first], paid[first], kind.max(initial=0) + 1)
    return earlier, pools.means[kind], pools


def draw_rewards(
    situation: Ints,
    state: Ints,
    choices: tuple[Ints, Floats],
    weight: float,
    shape: tuple[int, int, int],
    rng: np.random.Generator,
) -> Floats:
    """Shape (replicate, trial, action), from one subject's trials and the base's `weight`."""
    (replicates, _, n_actions), answered = shape, choices[0] >= 0
    action, paid = choices[0][answered], choices[1][answered]
    arm, kind = (
        pd.factorize(of)[0][:, None] * n_actions + np.arange(n_actions) for of in (situation, state)
    )
    _, _, base = _base(arm[answered, action], kind[answered, action], paid)
    own, kind = Pools(arm[answered, action], paid, arm.max() + 1), kind % len(base.sizes)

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
