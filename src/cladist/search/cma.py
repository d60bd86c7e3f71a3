"""The (1+1)-CMA-ES of Igel, Suttorp and Hansen (2006), for results that come late.

The elitist form suits budgets of tens of trials, and has no generations to wait for.
"""

import math
from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

_TARGET_SUCCESS = 2 / 11
_BATCH_TARGET = 1 / 8
_SMOOTHING = 1 / 12
_LONGEST_STEP = 3.0


class Cma:
    """Starts at zero. ``sample`` changes nothing, so a replay of the results rebuilds it."""

    def __init__(self, dimensions: int, sigma: float) -> None:
        self.mean = [0.0] * dimensions
        self.sigma = sigma
        self._success = _TARGET_SUCCESS
        self._path = np.zeros(dimensions)
        self._factor: NDArray[np.floating] = np.eye(dimensions)

    @property
    def is_degenerate(self) -> bool:
        """Have the steps vanished, or run off so far that the arithmetic would soon overflow?"""
        return self.sigma < 1e-12 or any(abs(at) > 1e6 for at in self.mean)

    def sample(self, rng: Random) -> list[float]:
        step = self._factor @ [rng.gauss() for _ in self.mean]
        return [at + self.sigma * by for at, by in zip(self.mean, step.tolist(), strict=True)]

    def reach(self, axis: int) -> float:
        """Return the typical length of a step along one axis."""
        return self.sigma * math.hypot(*self._factor[axis])

    def stretch(self, axis: int, factor: float) -> None:
        self._factor[axis] *= factor

    def adapt(self, success: bool, sigma: float) -> None:
        """Widen or narrow the steps, unless that was already done since ``sigma`` was in use."""
        if sigma < self.sigma / 1.5 if success else sigma > self.sigma * 1.5:
            return
        self._success += _SMOOTHING * (success - self._success)
        excess = (self._success - _TARGET_SUCCESS) / (1 - _TARGET_SUCCESS)
        self.sigma = min(self.sigma * math.exp(excess / (1 + len(self.mean) / 4)), _LONGEST_STEP)

    def adapt_to_batch(self, share: float, sigma: float) -> None:
        """Do the same by the share of a batch that succeeded, which needs no smoothing."""
        excess = (share - _BATCH_TARGET) / (1 - _BATCH_TARGET)
        if not (sigma < self.sigma / 1.5 if excess > 0 else sigma > self.sigma * 1.5):
            self.sigma = min(self.sigma * math.exp(excess), _LONGEST_STEP)

    def move(self, point: Sequence[float]) -> None:
        """Go to a better point, and favour that direction from now on."""
        n = len(self.mean)
        step = (np.array(point) - self.mean) / self.sigma
        self.mean = list(point)
        # A late result can lie far outside today's distribution.
        length = float(np.linalg.norm(np.linalg.solve(self._factor, step)))
        step *= min(1, (math.sqrt(n) + 2) / (length or 1))
        decay, rate = 2 / (n + 2), 2 / (n * n + 6)
        self._path = (1 - decay) * self._path + math.sqrt(decay * (2 - decay)) * step
        covariance = (1 - rate) * self._factor @ self._factor.T
        covariance += rate * np.outer(self._path, self._path)
        covariance += np.diag(1e-10 * covariance.diagonal() + 1e-30)
        self._factor = np.linalg.cholesky(covariance)
