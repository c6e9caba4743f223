"""PyMC with `scan` over lanes side by side, compiled by numba and sampled by nutpie."""

from functools import partial
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from peers.clock import seconds_a_call, timed
from peers.layout import Arrays, Lanes
from peers.sampler import NutpieSampler, Probe

type Tensors = dict[str, Any]


def regression(p: Tensors, data: Tensors) -> TensorVariable:
    weights = pt.concatenate([pt.atleast_2d(value) for value in p.values()])
    logits = sum(weights[k] * data["others"][:, k] for k in range(data["others"].type.shape[1]))
    summed = sum(pt.exp(logits[:, a]) for a in range(logits.type.shape[1]))
    return (weights * data["total"]).sum() - (data["count"] * pt.log(1 + summed)).sum()


def delta_rule(p: Tensors, data: Tensors) -> TensorVariable:
    def step(chosen: Any, reward: Any, values: Any, rate: Any) -> TensorVariable:
        return values + rate * chosen * (reward - values)

    chosen = data["chosen"]
    start = p["initial_value"] + pt.zeros(chosen.type.shape[1:])
    sequences = [chosen[:-1], data["reward"][:-1]]
    later = pytensor.scan(step, sequences, start, p["learning_rate"], return_updates=False)
    logits = p["beta"] * pt.concatenate([start[None], later]) + p["tau"] * data["log_count"]
    summed = sum(pt.exp(logits[:, a]) for a in range(chosen.type.shape[1]))
    return (chosen * logits).sum() - (data["answered"] * pt.log(summed)).sum()


def actor_critic(p: Tensors, data: Tensors) -> TensorVariable:
    def step(shown: Any, chosen: Any, reward: Any, *rest: Any) -> tuple[TensorVariable, ...]:
        preferences, state_values, marginal, beta, actor_rate, critic_rate, marginal_rate = rest
        logits = beta * (shown[:, None] * preferences).sum(axis=0)
        weights = pt.exp(logits) * marginal
        policy = weights / weights.sum(axis=0)
        cost = (chosen * logits).sum(axis=0) - pt.log(weights.sum(axis=0))
        error = beta * reward - cost - (shown * state_values).sum(axis=0)
        return (
            preferences + shown[:, None] * (actor_rate * error * beta * chosen * (1 - policy)),
            state_values + shown * (critic_rate * error),
            marginal + marginal_rate * (policy - marginal),
            (chosen * policy).sum(axis=0),
        )

    n_states, n_actions, n_lanes = data["shown"].type.shape[1], *data["chosen"].type.shape[1:]
    start = [
        pt.zeros((n_states, n_actions, n_lanes)),
        pt.zeros((n_states, n_lanes)),
        pt.full((n_actions, n_lanes), 1 / n_actions, "float64"),
        None,
    ]
    sequences = [data[name] for name in ("shown", "chosen", "reward")]
    chance = pytensor.scan(step, sequences, start, list(p.values()), return_updates=False)[-1]
    return pt.log(chance + (1 - data["answered"])).sum()


_LIKELIHOODS = {model.__name__: model for model in (regression, delta_rule, actor_critic)}


def _arrays(lanes: Lanes) -> Arrays:
    arrays = lanes.by_step | lanes.by_lane
    if "state" in arrays:
        arrays["shown"] = np.eye(arrays["state"].max() + 1)[arrays["state"]].swapaxes(1, 2)
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


class PyMC(NutpieSampler):
    def model(self) -> pm.Model:
        posterior, normal = self.posterior, partial(pm.logp, pm.Normal.dist())
        with pm.Model() as model:
            data = {
                name: pt.specify_shape(pm.Data(name, array), array.shape)
                for name, array in _arrays(self.parts[0]).items()
            }
            point = pm.Flat("point", shape=posterior.size)
            if posterior.pooled:
                mean, spread, values = posterior.unpack(point, pt)
                group = normal(mean) + normal(spread) + pt.log(2 * spread)
                jacobian = posterior.centred[:, None] * pt.log(spread)
                prior = group.sum() + (normal((values - mean) / spread) - jacobian).sum()
            else:
                values, prior = point[:, None], normal(point).sum()
            free = self.study.natural(values, pt)
            by_lane = {name: value[..., data["subject"]] for name, value in free.items()}
            likelihood = _LIKELIHOODS[self.study.likelihood](by_lane | self.study.fixed, data)
            pm.Potential("density", prior + likelihood)
        return model

    def probe(self, point: np.ndarray) -> Probe:
        function = self.model().logp_dlogp_function(ravel_inputs=True)
        function.set_extra_values({})
        return Probe(float(function(point)[0]), seconds_a_call(partial(function, point)))

    def compile(self, form: int) -> float:
        model, start = self.model(), {"point": self.posterior.start(0)}
        made = timed(nutpie.compile_pymc_model, model, initial_points=start, jitter_rvs=set())
        self.compiled = made.value
        return made.seconds

    def model_of(self, part: int) -> Any:
        arrays = _arrays(self.parts[part])
        read = arrays.keys() & {variable.name for variable in self.compiled.shared_var_keys}
        return self.compiled.with_data(**{name: arrays[name] for name in read})
