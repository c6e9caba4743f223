"""Eq. 9 as Gershman (2020) fitted it: a centred window, maximum likelihood and BIC.

The window holds the choice that is being predicted, so it is computed here as a column and has no
place in the library. Do not use these models on data of your own.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

import bayesrc as brc
from bayesrc.modeling import Column, ExpectedReward, Memory, Model, Real, Trial, Unit

from .blocks import block_rows, with_action_columns

MARGINAL = "log_marginal_{action}"
TAUS = {"M0": 0, "M1": None, "M2": 1}
REACH, RESTARTS = 2, 5


class CentredKnownValues(Model):
    """β is not constrained, as in the paper."""

    beta, tau = Real(3, 2), Real(0.5, 1)
    value, log_marginal = ExpectedReward(), Column(MARGINAL, shown=True)

    def logits(self) -> Any:
        return self.beta * self.value + self.tau * self.log_marginal


class CentredDeltaRule(Model):
    """The delta rule, with `gain` = β·learning_rate and `evidence` = Q/learning_rate.

    For some people the likelihood is highest as β grows without bound and the rate vanishes. In
    these terms that is an ordinary edge, and not a curved ridge that an optimiser must follow.
    """

    gain, learning_rate, tau = Real(1, 1), Unit(0, 1.5), Real(0.5, 1)
    evidence, log_marginal = Memory(), Column(MARGINAL, shown=True)

    def learn(self, trial: Trial) -> None:
        self.evidence += trial.reward - self.learning_rate * self.evidence

    def logits(self) -> Any:
        return self.gain * self.evidence + self.tau * self.log_marginal


def authors_model(task: brc.Task, tau: float | None) -> Model:
    """Known values for a practised task, else the delta rule with a β for each set size."""
    if task.practised:
        return CentredKnownValues(tau=tau)
    return CentredDeltaRule(gain=brc.By(task.condition), tau=tau)


def with_centred_window(trials: brc.Trials) -> brc.Trials:
    """Add log P(a) over trials t − 2 to t + 2, narrowing symmetrically at a block's edges."""
    taken = trials.action[:, None] == np.arange(len(trials.task.actions))
    before = np.vstack([np.zeros(taken.shape[1]), taken.cumsum(axis=0)])
    places = [np.arange(rows.stop - rows.start) for rows in block_rows(trials)]
    reach = np.concatenate([np.minimum(at, at[::-1]) for at in places]).clip(max=REACH)
    trial = np.arange(len(trials))
    shares = (before[trial + reach + 1] - before[trial - reach]) / (2 * reach + 1)[:, None]
    shares += np.finfo(float).eps
    return with_action_columns(trials, MARGINAL, np.log(shares / shares.sum(axis=1)[:, None]))


def authors_fits(trials: brc.Trials) -> xr.Dataset:
    """`maximum_likelihood` of M0, M1 and M2 with the centred window."""
    models = {name: authors_model(trials.task, tau) for name, tau in TAUS.items()}
    return maximum_likelihood(models, with_centred_window(trials))


def maximum_likelihood(models: Mapping[str, Model], trials: brc.Trials) -> xr.Dataset:
    """M1's `tau`, and each model's `loglik` and `log_evidence`: −BIC/2, with misses in its n."""
    fits = {
        name: brc.fit(model, trials, method="mle", restarts=RESTARTS, progress=False)
        for name, model in models.items()
    }
    found = xr.concat([fit["diagnostics"].to_dataset() for fit in fits.values()], "model")
    found = found.assign_coords(model=list(models)).transpose("subject", "model")
    log_n = xr.DataArray(np.log(np.bincount(trials.subject)), dims="subject")
    return found[["loglik"]].assign(
        log_evidence=found.loglik - found.n_parameters * log_n / 2,
        tau=fits["M1"]["posterior"]["tau"].isel(chain=0, draw=0, drop=True),
    )
