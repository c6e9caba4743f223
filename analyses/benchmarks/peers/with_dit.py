"""Points of a frontier by dit's Blahut-Arimoto."""

import numpy as np
from dit.rate_distortion.blahut_arimoto import blahut_arimoto

from peers.clock import Timed, timed


def frontiers(tasks: list[tuple[np.ndarray, np.ndarray]], betas: list[np.ndarray]) -> Timed:
    """Each task's policies, by (beta, state, action)."""
    _policy(*tasks[0], 1.0)
    pairs = list(zip(tasks, betas, strict=True))
    return timed(lambda: [np.array([_policy(*task, beta) for beta in own]) for task, own in pairs])


def _policy(p_state: np.ndarray, reward: np.ndarray, beta: float) -> np.ndarray:
    # dit takes square problems, so this adds states that never occur or actions too bad to take.
    n_states, n_actions = reward.shape
    size = max(reward.shape)
    distortion = np.zeros((size, size))
    distortion[:, n_actions:] = 1e12
    distortion[:n_states, :n_actions] = reward.max(axis=1, keepdims=True) - reward
    source = np.zeros(size)
    source[:n_states] = p_state
    # The problem is convex, so one start is enough, where dit's default is 100. It works in bits.
    _, joint = blahut_arimoto(
        source, beta / np.log(2), lambda *_: distortion, max_iters=10**6, restarts=1
    )
    return joint[:n_states, :n_actions] / p_state[:, None]
