"""Times thetahat beside Python libraries on further models and on wide problems.

    pip install glum polars scikit-learn statsmodels
    python benches/libraries.py target/release/thetahat [CASE ...]

A peer has its data in memory and standardised, and the loosest tolerance at which it agrees with
thetahat to 0.01 standard errors. thetahat runs cold on the raw columns. Peak memory needs GNU time.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import polars as pl
import statsmodels.api as sm
import tabmat
from glum import GeneralizedLinearRegressor
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from statsmodels.othermod.betareg import BetaModel

Array = NDArray[np.float64]
Fitter = Callable[[float], Array]  # from a tolerance to the intercept, slopes and levels
RUNS = 3
PATIENCE = 60  # seconds for one fit, after which a peer is not tried at a tighter tolerance


@dataclass(frozen=True)
class Case:
    model: str
    rows: int
    width: int
    levels: int = 0


CASES = {
    "probit": Case("probit", 500_000, 10),
    "beta": Case("beta", 500_000, 10),
    "zero-inflated": Case("zero-inflated-poisson", 500_000, 10),
    "many-levels": Case("logistic", 1_000_000, 10, levels=5_000),
    "many-columns": Case("logistic", 50_000, 1_000),
}


@dataclass(frozen=True)
class Data:
    z: Array  # the standardised predictors
    units: Array  # the raw predictors are (z + 2) * units
    level: NDArray[np.int64]
    y: Array


def draw(case: Case) -> Data:
    random, rows = np.random.default_rng(1), case.rows
    z = (random.normal(size=(rows, case.width)) + 0.5 * random.normal(size=(rows, 1))).round(4)
    level = random.integers(max(case.levels, 1), size=rows)
    eta = z @ random.normal(0, 0.6 / np.sqrt(case.width), case.width)
    eta += random.normal(0, 0.5, max(case.levels, 1))[level]
    match case.model:
        case "probit":
            y = random.normal(size=rows) < eta
        case "beta":
            y = random.beta(20 * special.expit(eta), 20 * special.expit(-eta)).clip(1e-9, 1 - 1e-9)
        case "zero-inflated-poisson":
            y = (random.random(rows) > 0.3) * random.poisson(np.exp(1 + eta))
        case _:
            y = random.logistic(size=rows) < eta
    return Data(z, 10.0 ** random.integers(-1, 4, case.width), level, y.astype(float))


def peers(case: Case, data: Data) -> Iterator[tuple[str, Fitter]]:
    x = sm.add_constant(data.z)

    def statsmodels(method: str, tolerance: float) -> Array:
        kind = {"probit": sm.Probit, "beta": BetaModel}.get(case.model, sm.ZeroInflatedPoisson)
        stop = {"newton": {"tol": tolerance}, "bfgs": {"gtol": tolerance}}[method]
        fit = kind(data.y, x).fit(method=method, maxiter=500, disp=0, skip_hessian=True, **stop)
        return fit.params[kind is sm.ZeroInflatedPoisson :][: x.shape[1]]

    if case.model != "logistic":
        for method in ("newton", "bfgs"):
            yield f"statsmodels {method}", partial(statsmodels, method)
        return

    split, stacked = tabmat.DenseMatrix(np.asfortranarray(data.z)), data.z
    if case.levels:
        factor = tabmat.CategoricalMatrix(data.level, drop_first=True)
        split = tabmat.SplitMatrix([split, factor])
        stacked = sparse.hstack([sparse.csr_array(data.z), factor.tocsr()], format="csr")

    def glum(tolerance: float) -> Array:
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tolerance)
        model.fit(split, data.y)
        return np.r_[model.intercept_, model.coef_]

    def sklearn(solver: str, tolerance: float) -> Array:
        model = LogisticRegression(C=np.inf, solver=solver, tol=tolerance, max_iter=2000)
        model.fit(stacked, data.y)
        return np.r_[model.intercept_, model.coef_[0]]

    yield "glum", glum
    for solver in ("lbfgs", "newton-cg", "newton-cholesky"):
        yield f"scikit-learn {solver}", partial(sklearn, solver)


def thetahat(binary: str, case: Case, data: Data) -> tuple[Array, Array]:
    """Prints its times, and gives the estimates and their standard errors."""
    table = pl.DataFrame((data.z + 2) * data.units).with_columns(y=data.y)
    if case.levels:
        table = table.with_columns(g=np.char.mod("g%05d", data.level))
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(path := Path(folder) / "data.csv", float_precision=10)
        command = ["time", "-f", "%M", binary, "fit", case.model, str(path), "--formula", "y ~ ."]
        command += ["--json", "--timings"]
        runs = [subprocess.run(command, capture_output=True, check=True) for _ in range(RUNS)]
    fits = [json.loads(run.stdout) for run in runs]
    seconds = median(fit["seconds"]["fit"] for fit in fits)
    print(f"  {'thetahat':30}{seconds:8.3f} s, {int(runs[0].stderr.split()[-1]) // 1000} MB")
    estimate, se = np.array([(p["estimate"], p["se"]) for p in fits[0]["parameters"]]).T
    return estimate, se


def time_peer(fit: Fitter, agrees: Callable[[Array], bool]) -> str:
    def timed(tolerance: float) -> tuple[float, Array]:
        began = perf_counter()
        estimate = fit(tolerance)
        return perf_counter() - began, estimate

    for tolerance in 10.0 ** -np.arange(2, 11):
        seconds, estimate = timed(tolerance)
        if agrees(estimate):
            again = [timed(tolerance)[0] for _ in range(RUNS - 1) if seconds < 5]
            return f"{median([seconds, *again]):8.3f} s"
        if seconds > PATIENCE:
            break
    return "  never agreed"


def race(binary: str, case: Case) -> None:
    data = draw(case)
    ours, se = thetahat(binary, case, data)

    def agrees(theirs: Array) -> bool:
        slopes = theirs[1 : case.width + 1]
        raw = np.r_[theirs[0] - 2 * slopes.sum(), slopes / data.units, theirs[case.width + 1 :]]
        return bool(np.all(np.abs(raw - ours[: len(raw)]) < 0.01 * se[: len(raw)]))

    for name, fit in peers(case, data):
        print(f"  {name:30}{time_peer(fit, agrees)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for chosen in sys.argv[2:] or CASES:
        print(chosen)
        race(sys.argv[1], CASES[chosen])
