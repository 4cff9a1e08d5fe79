"""What a case is, and its answer by SciPy from the true values."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

Array = NDArray[np.float64]
Random = np.random.Generator


@dataclass
class Case:
    """A model, its data and a log-likelihood written independently of the model text."""

    model: str
    data: dict[str, Array]
    loglik: Callable[..., Array] | None = None
    truth: list[float] = field(default_factory=list)
    smooth: bool = True
    status: str = "converged"
    names: list[str] = field(default_factory=list)
    """The words that a verdict must contain."""


def kept(values: Array) -> Array:
    """The values as a file holds them, to seven digits."""
    return np.array([float(f"{value:.7g}") for value in values])


def hessian(f: Callable[[Array], float], size: int, step: float) -> Array:
    """Central differences at the origin."""
    e = step * np.eye(size)
    return np.array([[f(a + b) - f(a - b) - f(b - a) + f(-a - b) for a in e] for b in e]) / (4 * step**2)


def solve(case: Case) -> tuple[float, Array, Array | None]:
    """The maximum, the estimates and their errors, found in coordinates whitened round by round."""

    def cost(p: Array) -> float:
        assert case.loglik
        with np.errstate(all="ignore"):
            value = -float(np.sum(case.loglik(*p)))
        return value if np.isfinite(value) else 1e100

    at = np.array(case.truth, dtype=float)
    size = len(at)
    steps = np.where(at == 0, 1, abs(at))
    for j, e in enumerate(np.eye(size)):
        while cost(at + steps[j] * e) + cost(at - steps[j] * e) - 2 * cost(at) > 1:
            steps[j] /= 2
    basis = np.diag(steps)

    def local(u: Array) -> float:
        return cost(at + basis @ u)

    zero = np.zeros(size)
    for round_ in range(4 if case.smooth else 12):
        if round_ == 0 or not case.smooth:
            simplex = np.vstack([zero, np.eye(size)])
            options = {"initial_simplex": simplex, "xatol": 1e-7, "fatol": 1e-9, "maxfev": 300 * size}
            at = at + basis @ optimize.minimize(local, zero, method="Nelder-Mead", options=options).x
        if case.smooth:
            at = at + basis @ optimize.minimize(local, zero, method="BFGS", jac="3-point", tol=1e-7).x
            basis = basis @ np.linalg.inv(np.linalg.cholesky(hessian(local, size, 2e-3))).T
    return -cost(at), at, np.sqrt(np.diag(basis @ basis.T)) if case.smooth else None
