"""The closed form for weights that are expected to sum to one, given the noise.

    y = X β + ε,  ε ~ N(0, I)        β on model m ~ N(bₘ, (XₘᵀXₘ / g + Sₘ⁻²)⁻¹),  and β = 0 off it

bₘ divides the forecast between the model's families of members. The first term of the precision is Zellner's. Alone,
it lets two members that forecast alike take any opposite weights. The second holds each weight near its share: Sₘ is
diagonal, with τ √(bₘ / the number of the member's family in m). With Sₘ XᵀX Sₘ = Q diag(λ) Qᵀ, the coordinates θ of
β = bₘ + Sₘ Q θ are independent:

    prior precision a = 1 + λ / g        posterior precision p = a + λ        pull t = (Sₘ Q)ᵀ Xᵀ (y − X bₘ)

    θ | y, m, g ~ N(t / p, 1 / p)        log p(y | m, g) = −‖y − X bₘ‖² / 2 + Σ (t² / p − log(p / a)) / 2 + constant
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem

MOST_ENUMERATED = 12  # members; the subsets of more are searched
LEEWAY = 0.15  # τ: the most that the prior sd of the weights' sum can be

_LOG_G = np.arange(-14, 20, 0.5)  # a hierarchical prior has no mass that matters outside, and the integrand is smooth
_ROUGH_G = np.array([0.5, 10, 300])  # for the search; the hyper-g prior's mass near each goes with 1 / √(1 + g)
_CHAINS = 16  # of the search
_WARM_UP_SWEEPS, _SWEEPS = 3, 5
_KEPT_A_SWEEP = 3

type Held = Bool[ndarray, "model member"]  # which members each model holds


class Family(NamedTuple):
    """Members that err alike, and so count as one."""

    name: str
    share: float = 1.0  # of the forecast before any evidence, beside the other families'
    odds: float = 20.0  # that it is in; at even odds, one that has had a poor spell is dropped, and then missed


def _relatives(held: Held, families: Sequence[Family]) -> Float[ndarray, "model member"]:
    """How many of each member's family a model holds, or 1 if none."""
    names = [family.name for family in families]
    return np.maximum(held.astype(float) @ np.equal.outer(names, names), 1)


def prior_shares(held: Held, families: Sequence[Family]) -> Float[ndarray, "model member"]:
    """Each family in a model gets its share, which its members in the model split equally."""
    each = held * np.array([family.share for family in families]) / _relatives(held, families)
    return each / each.sum(1, keepdims=True)


def log_model_prior(held: Held, families: Sequence[Family], prior: Prior) -> Float[ndarray, " model"]:
    """Up to a constant. A family's odds of being in are the same however many members it has."""
    size = _relatives(np.ones((1, len(families)), bool), families)[0]
    odds = np.array([family.odds for family in families]) / (2**size - 1)
    once = held / _relatives(held, families)  # sums to one over a family that is in
    return once @ np.log(odds) + prior.log_model_prior(once.sum(1).round().astype(int), len(set(families)))


@dataclass(frozen=True, eq=False)
class Models:
    """Some subsets of the members, each in the coordinates θ."""

    held: Held
    centre: Float[ndarray, "model member"]  # b
    basis: Float[ndarray, "model member axis"]  # S Q
    information: Float[ndarray, "model axis"]  # λ
    pull: Float[ndarray, "model axis"]  # t
    squares: Float[ndarray, " model"]  # ‖y − X b‖²

    @classmethod
    def of(cls, held: Held, problem: Problem, families: Sequence[Family]) -> Self:
        centre = prior_shares(held, families)
        scaled_gram, gradient, squares = _about_centre(centre, problem, families)
        information, rotation = np.linalg.eigh(scaled_gram)
        pull = np.einsum("mk,mka->ma", gradient, rotation)
        return cls(held, centre, leeway(centre, families)[..., None] * rotation, information.clip(0), pull, squares)

    def precisions(
        self, g: Float[ndarray, " node"]
    ) -> tuple[Float[ndarray, "model node axis"], Float[ndarray, "model node axis"]]:
        """Of θ, in the prior and in the posterior."""
        information = self.information[:, None]
        before = 1 + information / g[:, None]
        return before, before + information

    def log_evidence(self, g: Float[ndarray, " node"]) -> Float[ndarray, "model node"]:
        before, after = self.precisions(g)
        return ((self.pull[:, None] ** 2 / after - np.log(after / before)).sum(-1) - self.squares[:, None]) / 2


def leeway(centre: Float[ndarray, "model member"], families: Sequence[Family]) -> Float[ndarray, "model member"]:
    """S's diagonal. As in a Dirichlet distribution, the variance of a family's weight goes with its share."""
    return LEEWAY * np.sqrt(centre / _relatives(centre > 0, families))


def _about_centre(
    centre: Float[ndarray, "model member"], problem: Problem, families: Sequence[Family]
) -> tuple[ndarray, ndarray, ndarray]:
    """S XᵀX S,  S Xᵀ(y − X b)  and  ‖y − X b‖²."""
    gram, cross = problem.gram[:-1, :-1], problem.gram[-1, :-1]
    sd = leeway(centre, families)
    gradient = cross - centre @ gram
    squares = problem.total_squares - ((cross + gradient) * centre).sum(1)
    return gram * sd[:, :, None] * sd[:, None, :], sd * gradient, squares


def _nodes(prior: Prior, problem: Problem) -> tuple[Float[ndarray, " node"], Float[ndarray, " node"]]:
    """Values of g, and the logarithm of their prior probabilities."""
    if prior.hierarchical:
        return np.exp(_LOG_G), prior.log_density(_LOG_G, problem.n) + np.log(_LOG_G[1] - _LOG_G[0])
    g = np.exp(_LOG_G) if prior.g == "eb" else np.full(1, prior.fixed_g(problem.n, len(problem.names)))
    return g, np.zeros(len(g))


def _log_joint(models: Models, prior: Prior, problem: Problem) -> Float[ndarray, "model node"]:
    """log p(y, g | m). Under empirical Bayes each model keeps its best g alone."""
    g, log_prior = _nodes(prior, problem)
    joint = models.log_evidence(g) + log_prior
    if prior.g == "eb":
        return np.where(np.arange(len(g)) == joint.argmax(1)[:, None], joint, -np.inf)
    return joint


def searched(problem: Problem, prior: Prior, families: Sequence[Family]) -> tuple[Held, Float[ndarray, " model"]]:
    """Models that chains visit as they flip one member at a time, each with its log prior times its importance weight.

    The chains sum over a few values of g only, for which Cholesky factors are quicker than eigenvectors. The
    importance weight, visits over that rough posterior, makes up for this and for the models that were not visited.
    """
    rng = np.random.default_rng(0)
    members = len(families)
    g = _ROUGH_G if prior.hierarchical or prior.g == "eb" else _nodes(prior, problem)[0]

    def rough_log_evidence(held: Held) -> Float[ndarray, " model"]:
        scaled_gram, gradient, squares = _about_centre(prior_shares(held, families), problem, families)
        before = np.eye(members) + scaled_gram / g[:, None, None, None]
        roots = np.linalg.cholesky(before), np.linalg.cholesky(before + scaled_gram)
        explained = (solve_triangular(roots[1], gradient[..., None], lower=True, check_finite=False) ** 2).sum((-2, -1))
        narrowing = np.log(np.linalg.diagonal(roots[1]) / np.linalg.diagonal(roots[0])).sum(-1)
        return np.logaddexp.reduce((explained - squares) / 2 - narrowing - np.log1p(g)[:, None] / 2)

    # The chains start from the best member alone, from all of them, and from sizes between.
    errors = np.diag(problem.gram)[:-1] - 2 * problem.gram[-1, :-1]
    held = errors.argsort().argsort() < np.geomspace(1, members, _CHAINS).round()[:, None]
    current = rough_log_evidence(held) + log_model_prior(held, families, prior)
    visited = []
    for sweep in range(_WARM_UP_SWEEPS + _SWEEPS):
        neighbours = np.zeros(_CHAINS)  # the log of the mass round a chain's model, over that model's own
        for some in np.array_split(rng.permutation(members), _KEPT_A_SWEEP):
            for member in some:
                flipped = held ^ (np.arange(members) == member)
                flipped = np.where(flipped.any(1, keepdims=True), flipped, held)
                proposed = rough_log_evidence(flipped) + log_model_prior(flipped, families, prior)
                moves = rng.logistic(size=_CHAINS) < proposed - current
                neighbours += np.logaddexp(0, np.where(moves, current - proposed, proposed - current))
                held = np.where(moves[:, None], flipped, held)
                current = np.where(moves, proposed, current)
            if sweep >= _WARM_UP_SWEEPS:
                visited.append(held)
        if sweep == _WARM_UP_SWEEPS - 2:  # chains that have settled in a poor region give way to the others
            kept = rng.choice(_CHAINS, _CHAINS, p=softmax(current + neighbours))
            held, current = held[kept], current[kept]
    held, visits = np.unique(np.concatenate(visited), axis=0, return_counts=True)
    return held, np.log(visits) - rough_log_evidence(held)


@dataclass(frozen=True, eq=False)
class Shares:
    """The posterior over pairs of a model and a value of g."""

    models: Models
    log_prior: Float[ndarray, " model"]
    g: Float[ndarray, " node"]
    probability: Float[ndarray, "model node"]
    log_evidence: float  # up to a constant that no prior on g changes

    @classmethod
    def solve(cls, problem: Problem, prior: Prior, families: Sequence[Family]) -> Self:
        """`problem` has no intercept and no prior mean, and its rows are whitened."""
        members = len(families)
        if prior.space == "subsets" and members > MOST_ENUMERATED:
            held, log_prior = searched(problem, prior, families)
        else:
            numbers = np.arange(1, 2**members) if prior.space == "subsets" else None
            held = np.eye(members, dtype=bool) if numbers is None else (numbers[:, None] >> np.arange(members)) & 1 == 1
            log_prior = log_model_prior(held, families, prior)
        models = Models.of(held, problem, families)
        joint = _log_joint(models, prior, problem)
        log_prior = log_prior - logsumexp(log_prior)
        joint = joint + log_prior[:, None]
        return cls(models, log_prior, _nodes(prior, problem)[0], softmax(joint), float(logsumexp(joint)))

    @property
    def shrinkage(self) -> float:
        """The mean of g / (1 + g): the most that the weights move from their shares toward least squares."""
        return float(self.probability.sum(0) @ (self.g / (1 + self.g)))

    def _conditional(self) -> tuple[Float[ndarray, "model node member"], Float[ndarray, "model node axis"]]:
        """Given the model and g: the weights' mean, and the variance of θ."""
        models = self.models
        variance = 1 / models.precisions(self.g)[1]
        return models.centre[:, None] + (models.pull[:, None] * variance) @ models.basis.swapaxes(1, 2), variance

    @property
    def mean(self) -> Float[ndarray, " member"]:
        return np.tensordot(self.probability, self._conditional()[0], 2)

    @property
    def sd(self) -> Float[ndarray, " member"]:
        mean, variance = self._conditional()
        squares = mean**2 + variance @ (self.models.basis**2).swapaxes(1, 2)
        return np.sqrt(np.maximum(np.tensordot(self.probability, squares, 2) - self.mean**2, 0))

    @property
    def inclusion(self) -> Float[ndarray, " member"]:
        return self.probability.sum(1) @ self.models.held

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, ndarray]:
        """Independent draws of the weights, of which members are included, and of g / (1 + g)."""
        pairs = rng.choice(self.probability.size, count, p=self.probability.ravel())
        model, node = np.unravel_index(pairs, self.probability.shape)
        mean, variance = (part[model, node] for part in self._conditional())
        scatter = np.einsum("dka,da->dk", self.models.basis[model], rng.normal(0, np.sqrt(variance)))
        g = self.g[node]
        return {"coef": mean + scatter, "included": self.models.held[model].astype(float), "shrinkage": g / (1 + g)}
