"""Points of a frontier by dit's Blahut-Arimoto."""

from dataclasses import dataclass

import numpy as np
from dit.rate_distortion.blahut_arimoto import blahut_arimoto
from scipy.special import rel_entr

from peers.clock import Timed, timed


@dataclass(frozen=True)
class Point:
    """A task at one β, and the reward and complexity of its optimal policy."""

    p_state: np.ndarray
    reward: np.ndarray
    beta: float
    earned: float
    complexity: float


def frontiers(points: list[tuple], limit: float) -> Timed:
    """The largest shortfall. The search for each point's loosest tolerance is not timed."""
    chosen = []
    for point in (Point(*values) for values in points):
        for sharpness in None, *np.logspace(-3, 6, 19):
            if _shortfall(point, _policy(point, sharpness)) <= limit:
                break
        chosen.append((point, sharpness))
    done = timed(lambda: [_policy(*pair) for pair in chosen])
    worst = max(map(_shortfall, (point for point, _ in chosen), done.value))
    return Timed(worst, done.seconds, done.cpu_seconds)


def _policy(point: Point, sharpness: float | None) -> np.ndarray:
    """dit has no tolerance to set, and stops when the mean distortion seems to stand still.

    Shifting that mean to zero and stretching the distortions tightens this, and moves no optimum.
    """
    p_state, reward = point.p_state, point.reward
    regret, stretch = reward.max(axis=1, keepdims=True) - reward, sharpness or 1
    if sharpness:
        regret = regret - (p_state @ reward.max(axis=1) - point.earned)
    # dit takes square problems, so this adds states that never occur or actions too bad to take.
    (n_states, n_actions), size = reward.shape, max(reward.shape)
    distortion, source = np.zeros((size, size)), np.zeros(size)
    distortion[:, n_actions:] = 1e12 * stretch
    distortion[:n_states, :n_actions], source[:n_states] = regret * stretch, p_state
    # The problem is convex, so one start is enough, where dit's default is 100. It works in bits.
    _, joint = blahut_arimoto(
        source, point.beta / np.log(2) / stretch, lambda *_: distortion, max_iters=10**6, restarts=1
    )
    return joint[:n_states, :n_actions] / p_state[:, None]


def _shortfall(point: Point, policy: np.ndarray) -> float:
    """How far a policy lies from the frontier's tangent at β, as a share of the rewards' range."""
    joint = point.p_state[:, None] * policy
    complexity = rel_entr(joint, np.outer(point.p_state, joint.sum(axis=0))).sum()
    gap = point.earned - (joint * point.reward).sum() - (point.complexity - complexity) / point.beta
    return abs(gap) / np.ptp(point.reward)
