"""Noisy win-stay, lose-shift (Worthy, Hawthorne & Otto 2013)."""

from typing import Any

from bayesrc.modeling import FromTask, Memory, Model, Trial, Unit, total, where


class WinStayLoseShift(Model):
    """Repeat the state's last action with probability `win_stay` after a win, and leave it with
    probability `lose_shift` after a loss, for any other alike.

    A win is a reward above the middle of the task's range. The choice is random on a first visit,
    and when the last action is not on offer.
    """

    win_stay, lose_shift = Unit(0, 1.5), Unit(0, 1.5)
    middle = FromTask(lambda task: sum(task.reward_range) / 2)
    was_last = Memory(per=("state", "action"), updates="every action")
    won = Memory(per=("state",))

    def learn(self, trial: Trial) -> None:
        self.was_last, self.won = trial.chosen, trial.reward > self.middle

    def probabilities(self) -> Any:
        stay, offered = where(self.won, self.win_stay, 1 - self.lose_shift), total(1)
        by_rule = where(self.was_last, stay, (1 - stay) / (offered - 1))
        return where((total(self.was_last) > 0) & (offered > 1), by_rule, 1 / offered)
