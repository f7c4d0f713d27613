"""Model spaces, with the least-squares fit of every model in them."""

from abc import ABC, abstractmethod

import numpy as np

from bayesbed.averaging.priors import Prior
from bayesbed.averaging.problem import Problem
from bayesbed.core.errors import InputError

MAX_SUBSET_MEMBERS = 22
_COLLINEAR = 1e-10  # a member with less of its variance unexplained by the others adds nothing to them


class Space(ABC):
    """Models that have no g-prior, being collinear or too large for the rows, get prior probability zero."""

    size: np.ndarray  # (model,)
    ols: np.ndarray  # (member, model)
    unexplained: np.ndarray  # (model,): 1 − R²
    log_prior: np.ndarray  # (model,)

    @staticmethod
    def of(problem: Problem, prior: Prior) -> "Space":
        space = Subsets(problem) if prior.space == "subsets" else Singles(problem)
        space.log_prior[space.size > problem.df - 2] = -np.inf
        if np.isinf(space.log_prior).all():
            raise InputError("Every member is constant, so there is no model to average.")
        space.log_prior += prior.log_model_prior(space.size, len(problem.names))
        space.log_prior -= np.log(np.exp(space.log_prior).sum())
        space.unexplained = space.unexplained.clip(0, 1)
        return space

    @abstractmethod
    def includes(self, models: np.ndarray) -> np.ndarray:
        """(model, member)."""

    @abstractmethod
    def inclusion(self, probability: np.ndarray) -> np.ndarray:
        """For each member, the total over the models that hold it."""

    @abstractmethod
    def inverse_sum(self, weight: np.ndarray) -> np.ndarray:
        """Σₘ weightₘ (XₘᵀXₘ)⁻¹, padded with zeros to (member, member)."""

    @abstractmethod
    def basis(self, models: np.ndarray) -> np.ndarray:
        """Rₘ⁻¹ of Xₘ = QₘRₘ, padded with zeros: (model, member, member)."""


class Singles(Space):
    """Model j holds member j alone."""

    def __init__(self, problem: Problem) -> None:
        squares, cross = np.diag(problem.gram)[:-1], problem.gram[-1, :-1]
        self._inverse = 1 / np.where(squares > 0, squares, np.inf)
        self.size, self.ols = np.ones(len(cross), int), np.diag(cross * self._inverse)
        self.unexplained = 1 - cross**2 * self._inverse / problem.total_squares
        self.log_prior = np.where(squares > 0, 0.0, -np.inf)

    def includes(self, models: np.ndarray) -> np.ndarray:
        return models[:, None] == np.arange(len(self.size))

    def inclusion(self, probability: np.ndarray) -> np.ndarray:
        return probability

    def inverse_sum(self, weight: np.ndarray) -> np.ndarray:
        return np.diag(weight * self._inverse)

    def basis(self, models: np.ndarray) -> np.ndarray:
        return self.includes(models)[:, None, :] * np.diag(np.sqrt(self._inverse))


class Subsets(Space):
    """Model m holds member j when bit j of m is set.

    The models form a binary tree, and each level of it is one vectorised step of the sweep operator
    (Goodnight 1979) on the columns not yet swept. That fits all 2^K models in O(K·2^K).
    """

    def __init__(self, problem: Problem) -> None:
        members = len(problem.names)
        if members > MAX_SUBSET_MEMBERS:
            raise InputError(
                f"The closed form averages every subset of at most {MAX_SUBSET_MEMBERS} members; there are "
                f"{members}. Drop some, or use space='single'."
            )
        table, size, valid = problem.gram[:, :, None], np.zeros(1, int), np.ones(1, bool)
        self._directions: list[np.ndarray] = []  # level j: member j made orthonormal to each model before it
        for j in range(members):
            column, rest, half = table[:, 0], table[:, 1:], table.shape[2]
            fresh = column[j] > _COLLINEAR * problem.gram[j, j]
            inverse = 1 / np.where(fresh, column[j], np.inf)
            slope = rest[j] * inverse
            table = np.empty((members + 1, members - j, 2 * half))
            table[..., :half] = rest
            np.subtract(rest, column[:, None] * slope, out=table[..., half:])
            table[j, :, :half], table[j, :, half:] = 0, slope
            direction = -column[: j + 1]
            direction[j] = 1
            self._directions.append(direction * np.sqrt(inverse))
            size, valid = np.concatenate([size, size + 1]), np.concatenate([valid, valid & fresh])
        self.size, self.ols, self.unexplained = size, table[:-1, 0], table[-1, 0] / problem.total_squares
        self.log_prior = np.where(valid, 0.0, -np.inf)

    def includes(self, models: np.ndarray) -> np.ndarray:
        return (models[:, None] >> np.arange(len(self._directions))) & 1 == 1

    def _below(self, weight: np.ndarray) -> list[np.ndarray]:
        """At each level, the total weight of the models under each node that takes the level's member."""
        totals = []
        for _ in self._directions:
            without, taken = weight.reshape(2, -1)
            totals.append(taken)
            weight = without + taken
        return totals[::-1]

    def inclusion(self, probability: np.ndarray) -> np.ndarray:
        return np.array([total.sum() for total in self._below(probability)])

    def inverse_sum(self, weight: np.ndarray) -> np.ndarray:
        total = np.zeros((len(self._directions),) * 2)
        for j, (direction, below) in enumerate(zip(self._directions, self._below(weight), strict=True)):
            total[: j + 1, : j + 1] += (direction * below) @ direction.T
        return total

    def basis(self, models: np.ndarray) -> np.ndarray:
        basis = np.zeros((len(models), len(self._directions), len(self._directions)))
        for j, direction in enumerate(self._directions):
            basis[:, : j + 1, j] = (direction[:, models % 2**j] * (models >> j & 1)).T
        return basis
