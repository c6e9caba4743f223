"""Guessing, the floor for any comparison (Wilson & Collins 2019, eLife)."""

from bayesrc.modeling import Model


class RandomChoice(Model):
    """Every action on offer is equally likely. There is nothing to fit."""

    def logits(self) -> int:
        return 0
