"""A distribution close to a subject's posterior that is easy to draw from and to evaluate.

It starts as Student-t distributions around the posterior's modes, and is refitted to weighted draws
(population Monte Carlo) until it is efficient. A wide component keeps any weight from exploding.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bayesrc.arrays import Floats
from bayesrc.inference.density import Density
from bayesrc.inference.optimise import Mode

# Modes lower than the highest by more nats than this hold no mass that matters.
MODES_WITHIN = 12.0
_DEGREES = 5
_WIDE_SHARE = 0.05
_MOST_ROUNDS = 8
_GOOD_EFFICIENCY = 0.6
_JUMPS = 15


def adapt(density: Density, modes: list[Mode], rng: np.random.Generator) -> tuple["Mixture", float]:
    """The proposal, and the effective share of its draws."""
    proposal, batch = Mixture.around(modes), 1000 * (1 + density.size // 2)
    for rounds in range(_MOST_ROUNDS):
        x = proposal.draw(batch, rng)
        log_proposal, membership, distance = proposal.assess(x)
        weights, _ = normalise(density(x) - log_proposal)
        efficiency = 1 / (batch * (weights**2).sum())
        if efficiency > _GOOD_EFFICIENCY:
            break
        proposal = proposal.refit(x, weights, membership, distance)
        if rounds in (1, 3):
            proposal = proposal.split()
    return proposal, efficiency


def jump(x: Floats, density: Density, proposal: "Mixture", rng: np.random.Generator) -> Floats:
    """Follow each draw with Metropolis steps that can cross between modes, as NUTS cannot."""
    current = x.reshape(-1, density.size).copy()
    weight = density(current) - proposal.assess(current)[0]
    for _ in range(_JUMPS):
        proposed = rng.permutation(proposal.draw(len(current), rng))
        new_weight = density(proposed) - proposal.assess(proposed)[0]
        accepted = -rng.standard_exponential(len(current)) < new_weight - weight
        current[accepted], weight[accepted] = proposed[accepted], new_weight[accepted]
    return current.reshape(x.shape)


def normalise(logs: Floats) -> tuple[Floats, Floats]:
    """Shares that sum to one along the first axis, and the log of the total."""
    top = logs.max(axis=0)
    shares = np.exp(logs - top)
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)


@dataclass(frozen=True)
class Mixture:
    """Student-t components, each with a root R of its scale R·Rᵀ. The first is the wide one."""

    shares: Floats
    centres: Floats
    roots: Floats

    @classmethod
    def of(cls, shares: Floats, centres: Floats, roots: Floats) -> "Mixture":
        size = centres.shape[1]
        return cls(
            np.append(_WIDE_SHARE, (1 - _WIDE_SHARE) * shares / shares.sum()),
            np.vstack([np.zeros(size), centres]),
            np.concatenate([np.eye(size)[None], roots]),
        )

    @classmethod
    def around(cls, modes: list[Mode]) -> "Mixture":
        # A flat direction is given twice the prior's width.
        widths = np.array([mode.curvatures.clip(0.25) ** -0.5 for mode in modes])
        masses, _ = normalise(
            np.array([mode.height for mode in modes]) + np.log(widths).sum(axis=1)
        )
        roots = np.array([mode.axes for mode in modes]) * widths[:, None]
        return cls.of(masses.clip(0.05), np.array([mode.x for mode in modes]), roots)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """The draws come grouped by component."""
        size = self.centres.shape[1]
        stretch = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (count, 1)))
        noise = rng.standard_normal((count, size)) * stretch
        parts = np.split(noise, rng.multinomial(count, self.shares).cumsum()[:-1])
        return np.vstack(
            [
                centre + part @ root.T
                for centre, root, part in zip(self.centres, self.roots, parts, strict=True)
            ]
        )

    def assess(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The log density at x and, by component, its share of that and the squared distance."""
        size = x.shape[1]
        standard = np.linalg.inv(self.roots) @ (x.T - self.centres[:, :, None])
        distance = np.einsum("kin,kin->kn", standard, standard)
        constant = gammaln((_DEGREES + size) / 2) - gammaln(_DEGREES / 2)
        constant -= size / 2 * np.log(_DEGREES * np.pi)
        heights = constant + np.log(self.shares) - np.linalg.slogdet(self.roots)[1]
        logs = heights[:, None] - (_DEGREES + size) / 2 * np.log(1 + distance / _DEGREES)
        membership, log_density = normalise(logs)
        return log_density, membership, distance

    def refit(self, x: Floats, weights: Floats, membership: Floats, distance: Floats) -> "Mixture":
        """One step of weighted EM. A component with few effective draws stays near where it was."""
        size = x.shape[1]
        claims = weights * normalise(np.log(membership[1:] + 1e-300))[0] + 1e-300
        shares, centres, roots = claims.sum(axis=1), [], []
        for k, claim in enumerate(claims / shares[:, None], start=1):
            trust = 1 / (1 + 3 * size * (claim**2).sum())
            pull = claim * (_DEGREES + size) / (_DEGREES + distance[k])
            pull /= pull.sum()
            centre = trust * (pull @ x) + (1 - trust) * self.centres[k]
            scatter = (x - centre).T * pull @ (x - centre)
            old = self.roots[k] @ self.roots[k].T
            centres.append(centre)
            roots.append(np.linalg.cholesky(trust * scatter + (1 - trust) * old))
        return self.of(shares.clip(0.01), np.array(centres), np.array(roots))

    def split(self) -> "Mixture":
        """Cut each component in two along its longest axis, so that the mixture can bend."""
        axes, widths, _ = np.linalg.svd(self.roots[1:])
        shift = 0.6 * axes[:, :, 0] * widths[:, :1]
        widths[:, 0] *= 0.8
        centres = np.vstack([self.centres[1:] - shift, self.centres[1:] + shift])
        return self.of(
            np.tile(self.shares[1:], 2), centres, np.tile(axes * widths[:, None], (2, 1, 1))
        )
