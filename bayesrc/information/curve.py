"""The whole frontier, and points on it, without a grid of β.

The frontier is concave with slope 1/β. Solving at the β of a chord's slope therefore finds the
point farthest above that chord, which both measures the chord's error and splits it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit

from bayesrc.arrays import Floats
from bayesrc.information.blahut_arimoto import optimise, solve

GAP = 1e-9
# The most by which a curve's straight segments fall short, as a share of the rewards' range.
CHORD_ERROR = 1e-4
_MOST_POINTS = 4096
COMPLEXITY, REWARD = 0, 1


@dataclass(frozen=True)
class Curve:
    """Rows of (complexity, reward, gap, β) from zero complexity to greedy, with their policies."""

    p_state: Floats
    reward: Floats
    points: Floats
    policies: Floats

    def reward_at(self, complexity: Floats) -> Floats:
        """Interpolated, and flat past the greedy policy."""
        return np.interp(complexity, self.points[:, COMPLEXITY], self.points[:, REWARD])

    def locate(self, axis: int, target: float) -> tuple[Floats, Floats]:
        """The exact point, and its policy, at a complexity or a reward. The ends are limits."""
        after = int(np.searchsorted(self.points[:, axis], target))
        if after in (0, len(self.points)):
            end = min(after, len(self.points) - 1)
            return self.points[end], self.policies[end]
        ends = slice(after - 1, after + 1)
        points, policies = _refined(
            self.p_state, self.reward, self.points[ends], self.policies[ends], GAP, axis, target
        )
        after = int(np.searchsorted(points[:, axis], target))
        low, high = points[after - 1 : after + 1, axis]
        share = (target - low) / (high - low)
        point = points[after - 1, :2] + share * (points[after, :2] - points[after - 1, :2])
        return point, (1 - share) * policies[after - 1] + share * policies[after]


def trace_curve(p_state: Floats, reward: Floats, tolerance: float = GAP) -> Curve:
    """Every P(s) must be positive."""
    ends = [solve(p_state, reward, beta, tolerance) for beta in (0.0, np.inf)]
    policies = np.array([policy for policy, _ in ends])
    points = np.column_stack([[point for _, point in ends], [0.0, np.inf]])
    return Curve(
        p_state,
        reward,
        *_refined(p_state, reward, points, policies, CHORD_ERROR, tolerance=tolerance),
    )


class SharedCurve:
    """A curve that is solved once for all problems that differ only in their labels."""

    def __init__(self, p_state: Floats, reward: Floats) -> None:
        # States that pay alike share a policy, so merging them changes nothing.
        first_alike = (reward[:, None] == reward).all(axis=2).argmax(axis=1)
        kept, merged = np.unique(first_alike, return_inverse=True)
        p_state, reward = np.bincount(merged, p_state).round(15), reward[kept]
        columns = np.lexsort(np.sort(p_state[:, None] * reward, axis=0))
        rows = np.lexsort([*reward[:, columns].T, p_state])
        self.curve = _cached_curve(p_state[rows].tobytes(), reward[rows][:, columns].tobytes())
        self._cells = np.ix_(np.argsort(rows)[merged], np.argsort(columns))

    def policy_at(self, axis: int, target: float) -> Floats:
        """The optimal policy at a complexity or a reward, for the original states and actions."""
        return self.curve.locate(axis, target)[1][self._cells]


@lru_cache(maxsize=512)
def _cached_curve(p_state: bytes, reward: bytes) -> Curve:
    probabilities = np.frombuffer(p_state).copy()
    return trace_curve(probabilities, np.frombuffer(reward).reshape(len(probabilities), -1).copy())


def _refined(
    p_state: Floats,
    reward: Floats,
    ends: Floats,
    end_policies: Floats,
    error: float,
    axis: int = -1,
    target: float = 0.0,
    tolerance: float = GAP,
) -> tuple[Floats, Floats]:
    room = _MOST_POINTS if axis < 0 else 64
    points, policies = np.empty((room, 4)), np.empty((room, *reward.shape))
    points[:2], policies[:2] = ends, end_policies
    scratch = np.empty((room, 2), np.int64), np.empty((3, sum(reward.shape)))
    limits = error * float(np.ptp(reward)), tolerance
    count = _split_chords(p_state, reward, points, policies, *scratch, *limits, axis, float(target))
    order = np.argsort(points[:count, COMPLEXITY], kind="stable")
    return points[order], policies[order]


@njit(cache=True, nogil=True, error_model="numpy")
def _split_chords(
    p_state: Floats,
    reward: Floats,
    points: Floats,
    policies: Floats,
    chords: Floats,
    work: Floats,
    error: float,
    tolerance: float,
    axis: int,
    target: float,
) -> int:
    """Split the first chord until every part, or the one over `target`, is within `error`."""
    chords[0, 0], chords[0, 1] = 0, 1
    waiting, count = 1, 2
    while waiting and count < len(points):
        waiting -= 1
        left, right = chords[waiting, 0], chords[waiting, 1]
        run = points[right, COMPLEXITY] - points[left, COMPLEXITY]
        rise = points[right, REWARD] - points[left, REWARD]
        if not (run > 0 and rise > error):
            continue
        if axis >= 0 and not points[left, axis] <= target <= points[right, axis]:
            continue
        beta = points[count, 3] = run / rise
        optimise(p_state, reward, beta, tolerance, policies[count], points[count], work)
        along = points[count, COMPLEXITY] - points[left, COMPLEXITY]
        if points[count, REWARD] - points[left, REWARD] - along / beta > error and 0 < along < run:
            chords[waiting, 0], chords[waiting, 1] = left, count
            chords[waiting + 1, 0], chords[waiting + 1, 1] = count, right
            waiting += 2
            count += 1
    return count
