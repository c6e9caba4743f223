"""Tasks for simulated subjects to play, where there are no trials yet."""

from bayesrc.tasks.bandits import DrawnBandit, FixedBandit, ReversingBandit
from bayesrc.tasks.generated import Block, GeneratedTask
from bayesrc.tasks.stimuli import SetSizeLearning, TaskSwitching

__all__ = [
    "Block",
    "DrawnBandit",
    "FixedBandit",
    "GeneratedTask",
    "ReversingBandit",
    "SetSizeLearning",
    "TaskSwitching",
]
