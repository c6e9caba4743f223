"""A density in JAX with `lax.scan`, under NumPyro's NUTS and under nutpie's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm

from peers import jax_models
from peers.clock import seconds_a_call, timed
from peers.layout import Lanes
from peers.sampler import Chains, NutpieSampler, Probe, Sampler, Settings
from peers.studies import Posterior, Study


def loglik(study: Study, form: jax_models.Form, standard: Array, groups: list[Lanes]) -> Array:
    """At values by (slot, subject)."""
    model = getattr(jax_models, study.likelihood)
    return jax_models.study_loglik(model, study.natural(standard, jnp), study.fixed, groups, form)


def log_density(
    posterior: Posterior, form: jax_models.Form, point: Array, groups: list[Lanes]
) -> Array:
    if not posterior.pooled:
        return norm.logpdf(point).sum() + loglik(posterior.study, form, point[:, None], groups)
    mean, spread, values = posterior.unpack(point, jnp)
    group = norm.logpdf(mean) + norm.logpdf(spread) + jnp.log(2 * spread)
    subjects = norm.logpdf((values - mean) / spread) - posterior.centred[:, None] * jnp.log(spread)
    return group.sum() + subjects.sum() + loglik(posterior.study, form, values, groups)


def for_numpy(function: Callable, data: Any) -> Callable:
    """Its value and gradient, with the least cost in each call: flat data in, and one array out."""
    structure, both = jax.tree.structure(data), jax.value_and_grad(function)
    joined = jax.jit(lambda point, *leaves: jnp.append(*both(point, structure.unflatten(leaves))))

    def evaluate(point: np.ndarray, leaves: list[Array]) -> tuple[float, np.ndarray]:
        found = np.asarray(joined(point, *leaves))
        return float(found[0]), found[1:].copy()

    return evaluate


class _WithJax(Sampler):
    def __init__(self, posterior: Posterior, settings: Settings) -> None:
        super().__init__(posterior, settings)
        self.forms = jax_models.forms(self.study.lanes)
        grouped = [lanes.by_length() if posterior.pooled else [lanes] for lanes in self.parts]
        self.groups = jax.device_put(grouped)

    def density(self, form: int) -> Callable[[Array, list[Lanes]], Array]:
        return partial(log_density, self.posterior, self.forms[form])

    def probe(self, point: np.ndarray) -> Probe:
        probes = []
        for form in range(len(self.forms)):
            both = partial(jax.jit(jax.value_and_grad(self.density(form))), point, self.groups[0])
            seconds = seconds_a_call(lambda both=both: jax.block_until_ready(both()))
            probes.append(Probe(float(both()[0]), seconds, form))
        return min(probes, key=lambda probe: probe.gradient_seconds)


class NumPyro(_WithJax):
    """A whole chain is one compiled call, which takes the data as an argument."""

    def compile(self, form: int) -> float:
        from numpyro.infer import NUTS

        density, tune = self.density(form), self.settings.tune

        def chain(seed: int, start: Array, groups: list[Lanes]) -> list[Array]:
            kernel = NUTS(
                potential_fn=lambda point: -density(point, groups),
                dense_mass=not self.posterior.pooled,
            )

            def step(state: tuple, _: None) -> tuple:
                state = kernel.sample(state, (), {})
                return state, (state.z, state.num_steps, state.diverging)

            state = kernel.init(jax.random.key(seed), tune, start)
            kept = jax.lax.scan(step, state, length=tune + self.settings.draws)[1]
            return [values[tune:] for values in kept]

        example = 0, self.posterior.start(0), self.groups[0]
        made = timed(lambda: jax.jit(chain).lower(*example).compile())
        self.chain = made.value
        return made.seconds

    def sample(self, part: int, seeds: list[int]) -> Chains:
        chains = [self.chain(seed, self.posterior.start(seed), self.groups[part]) for seed in seeds]
        points, steps, diverging = map(np.array, zip(*chains, strict=True))
        return Chains(points, int(steps.sum()), int(diverging.sum()))


class Nutpie(_WithJax, NutpieSampler):
    """What PyMC's JAX backend does, with the scan written by hand."""

    def compile(self, form: int) -> float:
        from nutpie.compiled_pyfunc import from_pyfunc

        evaluate, size = for_numpy(self.density(form), self.groups[0]), self.posterior.size
        self.leaves = [jax.tree.leaves(groups) for groups in self.groups]
        made = timed(evaluate, np.zeros(size), self.leaves[0])
        self.model = from_pyfunc(
            size,
            lambda: evaluate,
            lambda *_: lambda point, leaves: {"point": point.copy()},
            [np.dtype(float)],
            [(size,)],
            ["point"],
            shared_data={"leaves": None},
            make_initial_point_fn=self.posterior.start,
        )
        return made.seconds

    def model_of(self, part: int) -> Any:
        return self.model.with_data(leaves=self.leaves[part])
