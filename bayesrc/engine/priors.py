"""Priors: the default normal on an unconstrained scale, or a user's PyMC distribution."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.op import RandomVariable, RNGConsumerOp
from scipy.special import expit, ndtr, ndtri

from bayesrc.arrays import Floats
from bayesrc.errors import ModelError
from bayesrc.modeling.parameters import Parameter, shown


@dataclass(frozen=True, eq=False)
class Prior:
    """A prior on the interval from `lower` to `upper`.

    Samplers and optimisers work on x, where `centre + scale·x` is the value's logit, logarithm
    or the value itself, as the bounds require. Without a `distribution`, x is standard normal.
    With one, the centre is its median and the scale is half of its central 68%. A `truncated`
    prior is a log-normal cut to the interval, whose logit is then close to the value's logarithm.
    """

    lower: float
    upper: float
    centre: float
    scale: float
    distribution: Any = None
    truncated: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "compiled"}

    @property
    def fingerprint(self) -> str:
        """The centre and scale tell apart distributions whose descriptions are alike."""
        return repr((self.lower, self.upper, self.centre, self.scale, self.describe()))

    @property
    def origin(self) -> float:
        """The centre as results report it: for a truncated prior, on the scale of a logarithm."""
        return self.centre + np.log(self.upper) if self.truncated else self.centre

    @property
    def is_standard(self) -> bool:
        """Whether x is standard normal."""
        return self.distribution is None and not self.truncated

    def value(self, x: Any, xp: Any = np) -> Any:
        """The value at x. `xp` is NumPy or `pytensor.tensor`."""
        free = self.centre + self.scale * x
        if self.upper == np.inf:
            return free if self.lower == -np.inf else self.lower + xp.exp(free)
        if self.lower == -np.inf:
            return self.upper - xp.exp(-free)
        share = expit(free) if xp is np else xp.sigmoid(free)
        return self.lower + (self.upper - self.lower) * share

    def standardise(self, value: Any, xp: Any = np) -> Any:
        """The inverse of `value`."""
        above = xp.log(value - self.lower) if self.lower > -np.inf else 0
        below = xp.log(self.upper - value) if self.upper < np.inf else 0
        free = value if (self.lower, self.upper) == (-np.inf, np.inf) else above - below
        return (free - self.centre) / self.scale

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Values drawn from the prior."""
        if self.truncated:
            ends = ndtr((np.log([self.lower, self.upper]) - self.origin) / self.scale)
            return np.exp(self.origin + self.scale * ndtri(rng.uniform(ends[0], ends[1], shape)))
        if self.distribution is None:
            return self.value(rng.normal(size=shape))
        return _draw(self.distribution, shape, rng)

    def pymc_distribution(self) -> Any:
        """The prior of the value itself, as an unnamed PyMC variable."""
        import pymc as pm

        if self.distribution is not None:
            return self.distribution
        if self.truncated:
            whole = pm.LogNormal.dist(np.float64(self.origin), np.float64(self.scale))
            return pm.Truncated.dist(whole, np.float64(self.lower), np.float64(self.upper))
        families = {-np.inf: pm.Normal, 0: pm.LogitNormal if self.upper == 1 else pm.LogNormal}
        return families[self.lower].dist(np.float64(self.centre), np.float64(self.scale))

    def link(self, name: str) -> str:
        """The function of the value that is linear in x."""
        above = name if self.lower == 0 else f"({name} - {self.lower:g})"
        if self.truncated:
            return f"log({name}), bent near {self.lower:g} and {self.upper:g}"
        if self.lower == -np.inf:
            return name if self.upper == np.inf else f"-log({self.upper:g} - {name})"
        if self.upper == np.inf:
            return f"log({above.strip('()')})"
        width = self.upper - self.lower
        return f"logit({above.strip('()') if width == 1 else f'{above} / {width:g}'})"

    def describe(self) -> str:
        """The prior as results record it."""
        if self.distribution is not None:
            return shown(self.distribution)
        if self.truncated:
            limits = f"from {self.lower:g} to {self.upper:g}"
            return f"LogNormal({self.origin:.6g}, {self.scale:.6g}) {limits}"
        scale = "" if self.lower < 0 else "Logit" if self.upper == 1 else "Log"
        return f"{scale}Normal({self.centre:.6g}, {self.scale:.6g})"

    @cached_property
    def compiled(self) -> Any:
        """A C function that writes the user's log density and its slope at a value."""
        import pymc as pm
        from pymc.pytensorf import compile as compile_graph

        value = pt.dscalar("value")
        logp = pm.logp(self.distribution, value)
        slope = pytensor.grad(logp, value, disconnected_inputs="ignore")
        inner = compile_graph([value], pt.stack([logp, slope]), mode="NUMBA").vm.jit_fn
        floats = numba.types.CPointer(numba.float64)

        @numba.cfunc(numba.int64(numba.float64, floats))
        def log_density(at: float, out: Any) -> int:
            result = inner(np.asarray(at))[0]
            out[0], out[1] = result[0], result[1]
            return 0

        return log_density


def default_prior(parameter: Parameter, low: float, high: float) -> Prior:
    """A parameter's own prior, where the rewards at stake run from `low` to `high`."""
    centre, scale = parameter.normal_prior(low, high)
    if (limits := getattr(parameter, "within", None)) is None:
        return Prior(*parameter.bounds, centre, scale)
    return Prior(limits[0], limits[1], centre - np.log(limits[1]), scale, truncated=True)


def custom_prior(name: str, distribution: Any, bounds: tuple[float, float]) -> Prior:
    """Check a user's distribution for a parameter, and find its support and its spread."""
    if not isinstance(distribution, pt.TensorVariable) or distribution.owner is None:
        raise ModelError(
            f"{name} takes a number, a prior such as pm.Normal.dist(0, 1), or By(condition), "
            f"not {distribution!r}."
        )
    prior = _measure(name, distribution, bounds)
    if prior.lower < bounds[0] or prior.upper > bounds[1]:
        raise ModelError(
            f"{name} lies between {bounds[0]:g} and {bounds[1]:g}, but its prior reaches from "
            f"{prior.lower:g} to {prior.upper:g}. Choose another, or use pm.Truncated."
        )
    return prior


def _draw(distribution: Any, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    import pymc as pm
    from pymc.distributions.shape_utils import change_dist_size

    return pm.draw(change_dist_size(distribution, shape), random_seed=rng, mode="FAST_COMPILE")


@lru_cache
def _measure(name: str, distribution: Any, bounds: tuple[float, float]) -> Prior:
    import pymc as pm
    from pymc.distributions.transforms import _default_transform

    operands = distribution.owner.inputs
    is_random = isinstance(distribution.owner.op, RNGConsumerOp)
    if not is_random or distribution.ndim or not distribution.dtype.startswith("float"):
        raise ModelError(f"The prior of {name} must be one continuous distribution of one number.")
    numeric = [operand for operand in operands if isinstance(operand.type, pt.TensorType)]
    derived = not isinstance(distribution.owner.op, RandomVariable)
    if not derived and not all(isinstance(root, Constant) for root in graph_inputs(numeric)):
        raise ModelError(f"The parameters of the prior of {name} must be fixed numbers.")
    transform = _default_transform(distribution.owner.op, distribution)
    try:
        draws = _draw(distribution, (100_000,), np.random.default_rng(0))
    except NotImplementedError as error:
        raise ModelError(f"The prior of {name} must be proper, or there is no evidence.") from error
    lower, upper = -np.inf, np.inf
    with np.errstate(all="ignore"):
        if transform is not None:
            ends = transform.backward(pt.as_tensor([-np.inf, np.inf]), *operands)
            lower, upper = np.sort(ends.eval(mode="FAST_COMPILE")).tolist()
        elif bounds[0] <= draws.min() and draws.max() <= bounds[1]:
            # A derived distribution, such as the logit-normal, states no support.
            beyond = np.array([bounds[0] - 1e-3, bounds[1] + 1e-3])
            if not (pm.logp(distribution, beyond).eval(mode="FAST_COMPILE") > -np.inf).any():
                lower, upper = bounds
        quantiles = np.quantile(draws, ndtr([-1, 0, 1]))
        low, centre, high = Prior(lower, upper, 0, 1).standardise(quantiles)
    if not 0 < high - low < np.inf or len(np.unique(draws[:200])) < 200:
        raise ModelError(
            f"The prior of {name} must have a density on an interval, and must not pile up on one "
            f"value. To fix {name}, give a number; to bound it, use pm.Truncated."
        )
    return Prior(lower, upper, centre, (high - low) / 2, distribution)
