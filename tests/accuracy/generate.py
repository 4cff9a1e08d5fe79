"""Writes cases.jsonl: log-likelihoods at extreme arguments, with derivatives from mpmath.

Each line holds a model and its cases. A case is the values of one data row, the parameter values,
and the expected log-likelihood, gradient and lower triangle of the Hessian.
Run `python tests/accuracy/generate.py`; tests/it/accuracy.rs compares `eval` with the file.
"""

import inspect
import itertools
import json
from functools import lru_cache
from pathlib import Path

import mpmath as mp
from mpmath import atan2, besseli, besselk, cos, exp, inf, log, log1p, loggamma, mpf, ncdf, pi, sqrt

mp.mp.dps = 200
RELATIVE_STEP = mpf(10) ** -30
MODELS = []


def sigmoid(z):
    return 1 / (1 + exp(-z))


def lbeta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def log_choose(m, y):
    return loggamma(m + 1) - loggamma(y + 1) - loggamma(m - y + 1)


def evaluate_fraction(first, get_coefficients):
    """b0 + a1/(b1 + a2/(b2 + ...)) by Lentz's method."""
    value, c, d, n = first, first, 0, 0
    while True:
        n += 1
        a, b = get_coefficients(n)
        c, d = b + a / c, 1 / (b + a * d)
        value *= c * d
        if abs(c * d - 1) < mpf(10) ** -100:
            return value


@lru_cache(None)
def compute_gamma_tails(a, x):
    kernel = exp(a * log(x) - x - loggamma(a))
    if x > a + 100 + 10 * sqrt(a):
        upper = kernel / evaluate_fraction(x + 1 - a, lambda n: (n * (a - n), x + 1 - a + 2 * n))
        return 1 - upper, upper
    lower = kernel / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
    return lower, 1 - lower


@lru_cache(None)
def compute_beta_tails(a, b, x, y):
    """Both tails at x, where y = 1 - x."""
    if x > (a + 1) / (a + b + 2):
        return compute_beta_tails(b, a, y, x)[::-1]

    def get_coefficients(n):
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n)), 1

    lower = exp(a * log(x) + b * log(y) - lbeta(a, b)) / a / evaluate_fraction(mpf(1), get_coefficients)
    return lower, 1 - lower


def compute_normal_tails(z):
    return ncdf(z), ncdf(-z)


def compute_hazard_tails(hazard):
    return -mp.expm1(-hazard), exp(-hazard)


def compute_student_tails(y, k, m, s):
    df, z = k, (y - m) / s
    tail = compute_beta_tails(df / 2, mpf(0.5), df / (df + z * z), z * z / (df + z * z))[0] / 2
    return (tail, 1 - tail) if z < 0 else (1 - tail, tail)


def compute_inverse_gaussian_tails(y, m, k):
    mean, shape = m, k
    root = sqrt(shape / y)
    term = exp(2 * shape / mean) * ncdf(-root * (y / mean + 1))
    return ncdf(root * (y / mean - 1)) + term, ncdf(root * (1 - y / mean)) - term


def compute_laplace_tails(y, m, s):
    tail = exp(-abs(y - m) / s) / 2
    return (tail, 1 - tail) if y < m else (1 - tail, tail)


def differentiate(function, point):
    """The value, the gradient and the Hessian's lower triangle, by central differences."""
    steps = [RELATIVE_STEP * (abs(value) or 1) for value in point]

    @lru_cache(None)
    def evaluate(*moves):
        shifted = list(point)
        for index, sign in moves:
            shifted[index] += sign * steps[index]
        return function(*shifted)

    def get_second(i, j):
        if i == j:
            return (evaluate((i, 1)) + evaluate((i, -1)) - 2 * evaluate()) / steps[i] ** 2
        return sum(s * t * evaluate((i, s), (j, t)) for s in (1, -1) for t in (1, -1)) / (4 * steps[i] * steps[j])

    indices = range(len(point))
    gradient = [(evaluate((i, 1)) - evaluate((i, -1))) / (2 * steps[i]) for i in indices]
    return [evaluate(), *gradient, *(get_second(i, j) for i in indices for j in range(i + 1))]


def add_model(text, columns, loglik, cases, parameters=None):
    """Each case lists the values of `columns` and then of the parameters, as `loglik` takes them."""
    columns = columns.split()
    parameters = parameters or list(inspect.signature(loglik).parameters)[len(columns) :]
    entries = []
    for case in cases:
        row, point = case[: len(columns)], case[len(columns) :]
        # A parameter of 0 stands for the limit from the right.
        exact = [mpf(value) if value else mpf(10) ** -20 for value in point]
        with mp.workdps(200 if all(point) else 300):
            expected = differentiate(lambda *values: loglik(*map(mpf, row), *values), exact)
        entries.append([[repr(value) for value in row], list(point), [float(mp.nstr(mp.re(e), 14)) for e in expected]])
    MODELS.append({"model": text, "columns": columns, "parameters": parameters, "cases": entries})


def extend_tails(compute_tails, support=(-inf, inf)):
    def get_tails(y, *point):
        return (0, 1) if y <= support[0] else (1, 0) if y >= support[1] else compute_tails(y, *point)

    return get_tails


def compute_log_interval(get_tails, lower, upper, *point):
    (cdf_lower, sf_lower), (cdf_upper, sf_upper) = get_tails(lower, *point), get_tails(upper, *point)
    return log(cdf_upper - cdf_lower if cdf_lower < 0.5 else sf_lower - sf_upper)


def add_distribution(call, declarations, compute_tails, points, values, support=(-inf, inf), is_discrete=False):
    """Both tails at each of `values`, and wide, narrow and unbounded intervals between them."""
    names, get_tails = list(inspect.signature(compute_tails).parameters)[1:], extend_tails(compute_tails, support)
    cases = [(y, *point) for point in points for y in values]
    for index, name in enumerate(["cdf", "sf"]):
        text = f"data y; {declarations}; likelihood {name}({call}, y)"
        add_model(text, "y", lambda y, *point: log(get_tails(y, *point)[index]), cases, names)
    middle = values[len(values) // 2]
    intervals = [
        *itertools.pairwise(values),
        (-float("inf"), middle),
        (middle, float("inf")),
        (values[-1], float("inf")),
    ]
    if not is_discrete:
        intervals += [(y, y + abs(y) * width) for y in values[1:-1] for width in (1e-3, 1e-11)]
        intervals += [(0.0, middle)] if support[0] == 0 else []
    for formula in [f"likelihood cdf({call}, hi) - cdf({call}, lo)", f"loglik log(sf({call}, lo) - sf({call}, hi))"]:
        cases = [(*interval, *points[0]) for interval in intervals]
        loglik = lambda *args: compute_log_interval(get_tails, *args)
        add_model(f"data lo, hi; {declarations}; {formula}", "lo hi", loglik, cases, names)
        intervals = intervals[::3]


POSITIVE, LOCATION_SCALE = (0, inf), "param m; param s > 0"
add_distribution(
    "Normal(m, s)",
    LOCATION_SCALE,
    lambda y, m, s: compute_normal_tails((y - m) / s),
    [(0.3, 1.1)],
    [-1e6, -45.0, 0.7, 50.0, 1e3],
)
add_distribution(
    "LogNormal(m, s)",
    LOCATION_SCALE,
    lambda y, m, s: compute_normal_tails((log(y) - m) / s),
    [(0.3, 0.4)],
    [1e-200, 1e-8, 1.7, 1e9, 1e200],
    POSITIVE,
)
add_distribution(
    "Exponential(r)",
    "param r > 0",
    lambda y, r: compute_hazard_tails(r * y),
    [(0.7,)],
    [1e-100, 1e-9, 1.5, 900.0, 1e12],
    POSITIVE,
)
add_distribution(
    "Gamma(a, r)",
    "param a, r > 0",
    lambda y, a, r: compute_gamma_tails(a, r * y),
    [(2.5, 0.7), (1e-4, 2.0)],
    [1e-100, 1e-6, 3.0, 1500.0, 1e9],
    POSITIVE,
)
add_distribution(
    "Gamma(a, a / m)",
    "param a, m > 0",
    lambda y, a, m: compute_gamma_tails(a, a / m * y),
    [(4e4, 1.0), (400.0, 1.01)],
    [0.5, 0.98, 0.997, 1.011, 1.3],
    POSITIVE,
)
add_distribution(
    "InverseGamma(a, s)",
    "param a, s > 0",
    lambda y, a, s: compute_gamma_tails(a, s / y)[::-1],
    [(2.5, 0.7)],
    [1e-8, 1e-3, 0.4, 1e6, 1e60],
    POSITIVE,
)
add_distribution(
    "Weibull(k, s)",
    "param k, s > 0",
    lambda y, k, s: compute_hazard_tails((y / s) ** k),
    [(3.5, 2.0)],
    [1e-150, 1e-6, 1.5, 20.0, 1e4],
    POSITIVE,
)
add_distribution(
    "Beta(a, b)",
    "param a, b > 0",
    lambda y, a, b: compute_beta_tails(a, b, y, 1 - y),
    [(2.5, 40.0), (0.01, 3.0), (900.0, 2000.0)],
    [1e-100, 1e-9, 0.3, 0.9, 1 - 1e-12],
    (0, 1),
)
add_distribution(
    "StudentT(k, m, s)",
    "param k > 0; " + LOCATION_SCALE,
    compute_student_tails,
    [(4.0, 0.3, 1.1), (0.5, 0.3, 1.1), (1e5, 0.3, 1.1)],
    [-1e40, -50.0, 0.7, 1e9, 1e20],
)
add_distribution(
    "Cauchy(m, s)",
    LOCATION_SCALE,
    lambda y, m, s: (atan2(s, m - y) / pi, atan2(s, y - m) / pi),
    [(1.0, 2.0)],
    [-1e40, -1e12, 0.7, 1e12, 1e20],
)
add_distribution("Laplace(m, s)", LOCATION_SCALE, compute_laplace_tails, [(0.3, 1.1)], [-1e9, -900.0, 0.7, 900.0, 1e9])
add_distribution(
    "Logistic(m, s)",
    LOCATION_SCALE,
    lambda y, m, s: (sigmoid((y - m) / s), sigmoid((m - y) / s)),
    [(0.3, 1.1)],
    [-1e9, -900.0, 0.7, 900.0, 1e20],
)
add_distribution(
    "Gumbel(m, s)",
    LOCATION_SCALE,
    lambda y, m, s: compute_hazard_tails(exp((m - y) / s))[::-1],
    [(0.3, 1.1)],
    [-20.0, -8.0, 0.7, 900.0, 1e9],
)
add_distribution(
    "Pareto(2, a)",
    "param a > 0",
    lambda y, a: compute_hazard_tails(a * log(y / 2)),
    [(3.5,)],
    [2.001, 2.5, 7.0, 1e12, 1e200],
    (2, inf),
)
add_distribution(
    "Rayleigh(s)",
    "param s > 0",
    lambda y, s: compute_hazard_tails(y * y / (2 * s * s)),
    [(1.1,)],
    [1e-60, 1e-6, 1.5, 60.0, 1e9],
    POSITIVE,
)
add_distribution(
    "InverseGaussian(m, k)",
    "param m, k > 0",
    compute_inverse_gaussian_tails,
    [(1.5, 2.0), (1.0, 2000.0)],
    [1e-3, 0.05, 1.1, 20.0, 90.0],
    POSITIVE,
)
add_distribution(
    "Uniform(-1, b)",
    "param b > 0",
    lambda y, b: ((y + 1) / (b + 1), (b - y) / (b + 1)),
    [(3.0,)],
    [-0.999, 0.5, 2.999],
    (-1, 3.5),
    True,
)
COUNTS = {"support": (-1, inf), "is_discrete": True}
add_distribution(
    "Poisson(r)",
    "param r > 0",
    lambda y, r: compute_gamma_tails(y + 1, r)[::-1],
    [(3.0,), (1e-9,), (2000.0,)],
    [0, 2, 60, 2000, 100000],
    **COUNTS,
)
add_distribution(
    "Geometric(p)",
    "param p in (0, 1)",
    lambda y, p: compute_hazard_tails(-(y + 1) * log1p(-p)),
    [(0.3,), (1e-12,)],
    [0, 2, 60, 100000],
    **COUNTS,
)
add_distribution(
    "Binomial(5000, p)",
    "param p in (0, 1)",
    lambda y, p: compute_beta_tails(y + 1, 5000 - y, p, 1 - p)[::-1],
    [(0.3,), (1e-12,)],
    [0, 2, 1490, 4000, 4999],
    (-1, 5000),
    True,
)
add_distribution(
    "NegativeBinomial(m, r)",
    "param m, r > 0",
    lambda y, m, r: compute_beta_tails(r, y + 1, r / (r + m), m / (r + m)),
    [(3.0, 2.5), (3.0, 1e12), (1e9, 0.5)],
    [0, 2, 60, 100000],
    **COUNTS,
)

INF = float("inf")
REAL_INTERVALS = [(-INF, 0.2), (0.2, INF), (-60.0, -59.0), (50.0, 50.5), (0.4, 0.4 + 1e-12), (-1.0, 2.0)]
POSITIVE_INTERVALS = [(0.0, 0.8), (0.8, INF), (1e-9, 2e-9), (900.0, 901.0), (1.4, 1.4 + 1e-12)]
NORMAL_TAILS = extend_tails(lambda y, m, s: compute_normal_tails((y - m) / s))
for formula, compute_tails, intervals in [
    ("Phi((x - m) / s)", NORMAL_TAILS, REAL_INTERVALS),
    ("(1 + erf((x - m) / (s * sqrt(2)))) / 2", NORMAL_TAILS, REAL_INTERVALS),
    ("erfc((m - x) / (s * sqrt(2))) / 2", NORMAL_TAILS, REAL_INTERVALS),
    (
        "1 / (1 + exp(-(x - m) / s))",
        extend_tails(lambda y, m, s: (sigmoid((y - m) / s), sigmoid((m - y) / s))),
        REAL_INTERVALS,
    ),
    (
        "1 / 2 + atan((x - m) / s) / pi",
        extend_tails(lambda y, m, s: (atan2(s, m - y) / pi, atan2(s, y - m) / pi)),
        [*REAL_INTERVALS, (1e12, 2e12)],
    ),
    (
        "Phi((log(x) - m) / s)",
        extend_tails(lambda y, m, s: compute_normal_tails((log(y) - m) / s), POSITIVE),
        POSITIVE_INTERVALS,
    ),
    (
        "1 - exp(-(x / s)^exp(m))",
        extend_tails(lambda y, m, s: compute_hazard_tails((y / s) ** exp(m)), POSITIVE),
        POSITIVE_INTERVALS,
    ),
    (
        "gammainc(exp(m), x / s)",
        extend_tails(lambda y, m, s: compute_gamma_tails(exp(m), y / s), POSITIVE),
        POSITIVE_INTERVALS,
    ),
    (
        "(x / s)^exp(m) / (1 + (x / s)^exp(m))",
        extend_tails(lambda y, m, s: (1 / (1 + (s / y) ** exp(m)), 1 / (1 + (y / s) ** exp(m))), POSITIVE),
        [*POSITIVE_INTERVALS, (1e20, 2e20)],
    ),
    (
        "1 - (1 + x / s)^(-exp(m))",
        extend_tails(lambda y, m, s: compute_hazard_tails(exp(m) * log1p(y / s)), POSITIVE),
        POSITIVE_INTERVALS,
    ),
]:
    for statement in ["likelihood F(hi) - F(lo)", "loglik log(F(hi) - F(lo))"]:
        cases = [(*interval, 0.3, 1.1) for interval in intervals]
        add_model(
            f"data lo, hi; {LOCATION_SCALE}; fn F(x) = {formula}; {statement}",
            "lo hi",
            lambda lo, hi, m, s: compute_log_interval(compute_tails, lo, hi, m, s),
            cases,
        )
        intervals = intervals[1::2]


def compute_normal_log_density(y, m, s):
    return log(mp.npdf(y, m, s))


def compute_log_normal_interval(lo, hi, m, s):
    return compute_log_interval(NORMAL_TAILS, lo, hi, m, s)


for text in [
    "likelihood pdf(Normal(m, s), y) / (cdf(Normal(m, s), hi) - cdf(Normal(m, s), lo))",
    "loglik log(normalpdf((y - m) / s) / s) - log(Phi((hi - m) / s) - Phi((lo - m) / s))",
]:
    add_model(
        f"data y, lo, hi; {LOCATION_SCALE}; {text}",
        "y lo hi",
        lambda y, lo, hi, m, s: compute_normal_log_density(y, m, s) - compute_log_normal_interval(lo, hi, m, s),
        [(50.2, 50.0, 51.0, 0.3, 1.1), (50.2, 50.0, INF, 0.3, 1.1), (1.0, -INF, INF, 0.3, 1.1)],
    )
for divisor in ["1 - cdf(Normal(m, s), lo)", "1 - Phi((lo - m) / s)"]:
    add_model(
        f"data y, lo; {LOCATION_SCALE}; likelihood pdf(Normal(m, s), y) / ({divisor})",
        "y lo",
        lambda y, lo, m, s: compute_normal_log_density(y, m, s) - compute_log_normal_interval(lo, inf, m, s),
        [(50.2, 50.0, 0.3, 1.1), (1.0, -INF, 0.3, 1.1)],
    )
add_model(
    f"data y, lo; {LOCATION_SCALE}; likelihood pdf(Cauchy(m, s), y) / (1 - cdf(Cauchy(m, s), lo))",
    "y lo",
    lambda y, lo, m, s: log(s / (s * s + (y - m) ** 2) / atan2(s, lo - m)),
    [(2e15, 1e15, 0.3, 1.1)],
)
add_model(
    "data y, lo; param a, r > 0; likelihood pdf(Gamma(a, r), y) / (1 - cdf(Gamma(a, r), lo))",
    "y lo",
    lambda y, lo, a, r: (
        a * log(r * y) - log(y) - r * y - loggamma(a) - log(compute_gamma_tails(a, r * lo)[1] if lo else 1)
    ),
    [(2001.0, 2000.0, 2.5, 0.7), (1.0, 0.0, 0.5, 0.7)],
)
add_model(
    f"data lo, hi; {LOCATION_SCALE}; likelihood if lo == hi then pdf(Normal(m, s), lo) else cdf(Normal(m, s), hi) - cdf(Normal(m, s), lo)",
    "lo hi",
    lambda lo, hi, m, s: (
        compute_normal_log_density(lo, m, s) if lo == hi else compute_log_normal_interval(lo, hi, m, s)
    ),
    [(*interval, 0.3, 1.1) for interval in [*REAL_INTERVALS, (1.0, 1.0)]],
)
add_model(
    f"data y; {LOCATION_SCALE}; likelihood Phi((y + 0.5 - m) / s) - Phi((y - 0.5 - m) / s)",
    "y",
    lambda y, m, s: compute_log_normal_interval(y - 0.5, y + 0.5, m, s),
    [(70.0, 0.3, 1.1), (3.0, 0.3, 1e9)],
)
for text in [
    "likelihood G(hi) - G(lo)",
    "likelihood w * (Phi(hi - m) - Phi(lo - m)) + (1 - w) * (Phi(hi / s) - Phi(lo / s))",
]:
    add_model(
        f"data lo, hi; {LOCATION_SCALE}; param w in (0, 1); fn G(x) = w * Phi(x - m) + (1 - w) * Phi(x / s); {text}",
        "lo hi",
        lambda lo, hi, m, s, w: log(
            w * exp(compute_log_normal_interval(lo, hi, m, 1))
            + (1 - w) * exp(compute_log_normal_interval(lo, hi, 0, s))
        ),
        [(*interval, 0.3, 1.01, 0.4) for interval in REAL_INTERVALS],
    )
for link, compute_tails in [
    ("Phi(z)", compute_normal_tails),
    ("sigmoid(z)", lambda z: (sigmoid(z), sigmoid(-z))),
    ("1 - exp(-exp(z))", lambda z: compute_hazard_tails(exp(z))),
]:
    text = f"data y, x; param b, c1; param c2 > c1; fn F(z) = {link}; y ~ Categorical([F(c1 - b * x), F(c2 - b * x) - F(c1 - b * x), 1 - F(c2 - b * x)])"
    add_model(
        text,
        "y x",
        lambda y, x, b, c1, c2: compute_log_interval(
            extend_tails(compute_tails), *[[-inf, c1, c2, inf][int(y) + k] - b * x for k in (-1, 0)]
        ),
        [(y, x, 1.2, -0.5, 0.8) for y in (1, 2, 3) for x in (-9.0 if "exp" in link else -50.0, 0.3, 700.0)],
    )


def compute_negative_binomial(y, m, r):
    return loggamma(y + r) - loggamma(r) - loggamma(y + 1) - r * log1p(m / r) + y * log(m / (r + m))


SIZES = [(y, 1.3, r) for y in (0, 7) for r in (1e-6, 2.5, 1e7, 1e12, 1e20)]
for text in [
    "y ~ NegativeBinomial(exp(b), r)",
    "m = exp(b); loglik lgamma(y + r) - lgamma(r) - lgamma(y + 1) + r * log(r / (r + m)) + y * log(m / (r + m))",
    "p = r / (r + exp(b)); likelihood choose(y + r - 1, y) * p^r * (1 - p)^y",
    "loglik lgamma(y + r) - lgamma(r) - lgamma(y + 1) + r * log(r) + y * b - (y + r) * log(r + exp(b))",
]:
    add_model(
        f"data y{' >= 0' if 'choose' in text else ''}; param b; param r > 0; {text}",
        "y",
        lambda y, b, r: compute_negative_binomial(y, exp(b), r),
        SIZES,
    )
add_model("data y; param m, r > 0; y ~ NegativeBinomial(m, r)", "y", compute_negative_binomial, SIZES)
add_model(
    "data y, x; param b, c; y ~ NegativeBinomial(exp(b * x), exp(c * x))",
    "y x",
    lambda y, x, b, c: compute_negative_binomial(y, exp(b * x), exp(c * x)),
    [(y, 1.0, 1.3, c) for y in (0, 7) for c in (-400.0, 0.5, 40.0)],
)
for text in [
    "y ~ NegativeBinomial(exp(b), 1 / a)",
    "m = exp(b); loglik lgamma(y + 1 / a) - lgamma(1 / a) - lgamma(y + 1) - (y + 1 / a) * log(1 + a * m) + y * log(a * m)",
]:
    add_model(
        f"data y; param b; param a >= 0; {text}",
        "y",
        lambda y, b, a: compute_negative_binomial(y, exp(b), 1 / a),
        [(7, 1.3, a) for a in (0, 1e-14, 1e-5, 3.0)],
    )
for shapes in ["a = p * (1 - rho) / rho; b = (1 - p) * (1 - rho) / rho", "k = 1 / rho - 1; a = p * k; b = (1 - p) * k"]:
    for formula in [
        "lbeta(y + a, m - y + b) - lbeta(a, b)",
        "lgamma(y + a) + lgamma(m - y + b) - lgamma(m + a + b) + lgamma(a + b) - lgamma(a) - lgamma(b)",
    ]:
        add_model(
            f"data y, m; param p in (0, 1); param rho in [0, 1); {shapes}; loglik log(choose(m, y)) + {formula}",
            "y m",
            lambda y, m, p, rho: (
                log_choose(m, y)
                + lbeta(y + p * (1 / rho - 1), m - y + (1 - p) * (1 / rho - 1))
                - lbeta(p * (1 / rho - 1), (1 - p) * (1 / rho - 1))
            ),
            [(3, 12, 0.3, rho) for rho in (0, 1e-13, 1e-4, 0.6)],
        )
add_model(
    "data y, m; param a, b > 0; loglik lbeta(y + a, m - y + b) - lbeta(a, b)",
    "y m",
    lambda y, m, a, b: lbeta(y + a, m - y + b) - lbeta(a, b),
    [(3, 12, 2.0, 3.0), (3, 12, 2e13, 3e13), (0, 12, 1e-5, 1e9)],
)
add_model(
    "data y, m, x; param b; param k > 0; p = Phi(b * x); loglik lbeta(y + p * k, m - y + (1 - p) * k) - lbeta(p * k, (1 - p) * k)",
    "y m x",
    lambda y, m, x, b, k: (
        lbeta(y + ncdf(b * x) * k, m - y + ncdf(-b * x) * k) - lbeta(ncdf(b * x) * k, ncdf(-b * x) * k)
    ),
    [(3, 12, 0.4, 1.0, 1e14), (3, 12, 30.0, 1.0, 5.0), (12, 12, 30.0, 1.0, 5.0)],
)
add_model(
    "data y, m; param p in (0, 1); y ~ Binomial(m, p)",
    "y m",
    lambda y, m, p: log_choose(m, y) + y * log(p) + (m - y) * log1p(-p),
    [(3, 1e13, 2e-13), (0, 500, 0.1), (170, 500, 0.3)],
)


def compute_student_log_density(y, m, s, k):
    return -lbeta(k / 2, mpf(0.5)) - log(k) / 2 - log(s) - (k + 1) / 2 * log1p(((y - m) / s) ** 2 / k)


for text in [
    "y ~ StudentT(k, m, s)",
    "loglik -lbeta(k / 2, 1 / 2) - log(s) + k / 2 * log(k) - (k + 1) / 2 * log(k + ((y - m) / s)^2)",
]:
    add_model(
        f"data y; {LOCATION_SCALE}; param k > 0; {text}",
        "y",
        compute_student_log_density,
        [(y, 0.3, 1.1, k) for y, k in [(2.0, 1e-3), (2.0, 4.0), (1e30, 4.0), (2.0, 1e9), (2.0, 1e18)]],
    )
add_model(
    f"data y; {LOCATION_SCALE}; param t >= 0; y ~ StudentT(1 / t, m, s)",
    "y",
    lambda y, m, s, t: compute_student_log_density(y, m, s, 1 / t),
    [(2.0, 0.3, 1.1, t) for t in (0, 1e-12, 0.3)],
)


def compute_gamma_log_density(y, a, r):
    return a * log(r) - loggamma(a) + (a - 1) * log(y) - r * y


for text in [
    "y ~ Gamma(a, a / m)",
    "y ~ Gamma(a, scale = m / a)",
    "loglik a * log(a / m) - lgamma(a) + (a - 1) * log(y) - a * y / m",
]:
    add_model(
        f"data y; param a, m > 0; {text}",
        "y",
        lambda y, a, m: compute_gamma_log_density(y, a, a / m),
        [(1e-30, 1e-3, 2.0), (3.0, 2.5, 2.0), (2.000002, 1e12, 2.0)],
    )
add_model(
    "data y; param a, r > 0; y ~ Gamma(a, r)", "y", compute_gamma_log_density, [(3.0, 2.5, 2.0), (2.000002, 1e12, 5e11)]
)
add_model(
    "data y, x; param b, c; param f > 0; y ~ Gamma(1 / f, 1 / (f * exp(b + c * x)))",
    "y x",
    lambda y, x, b, c, f: compute_gamma_log_density(y, 1 / f, 1 / (f * exp(b + c * x))),
    [(3.0, 0.5, 0.5, 1.0, 0.3), (2.718283, 0.5, 0.5, 1.0, 1e-12)],
)
add_model(
    "data y; param a, s > 0; y ~ InverseGamma(a, s)",
    "y",
    lambda y, a, s: compute_gamma_log_density(1 / y, a, s) - 2 * log(y),
    [(3.0, 2.5, 2.0), (2.000002, 1e12, 2e12)],
)


def compute_beta_log_density(y, a, b):
    return (a - 1) * log(y) + (b - 1) * log1p(-y) - lbeta(a, b)


for text in ["y ~ Beta(a, b)", "loglik (a - 1) * log(y) + (b - 1) * log(1 - y) - lbeta(a, b)"]:
    add_model(
        f"data y; param a, b > 0; {text}",
        "y",
        compute_beta_log_density,
        [(0.3, 2.0, 3.0), (1e-40, 1e-3, 3.0), (0.4000002, 2e12, 3e12), (1e-12, 3.0, 2e12)],
    )
add_model(
    "data y; param a > 0; y ~ Beta(a, a)",
    "y",
    lambda y, a: compute_beta_log_density(y, a, a),
    [(0.3, 2.0), (0.5000002, 2e12)],
)
for link, compute_mean, extreme in [("sigmoid", sigmoid, 500.0), ("Phi", ncdf, 28.0)]:
    for text in [
        "y ~ Beta(m * f, (1 - m) * f)",
        "loglik lgamma(f) - lgamma(m * f) - lgamma((1 - m) * f) + (m * f - 1) * log(y) + ((1 - m) * f - 1) * log(1 - y)",
    ]:
        add_model(
            f"data y, x; param b; param f > 0; m = {link}(b * x); {text}",
            "y x",
            lambda y, x, b, f: compute_beta_log_density(y, compute_mean(b * x) * f, compute_mean(-b * x) * f),
            [
                (0.3, 0.4, 1.1, 20.0),
                (0.3, extreme, 1.1, 20.0),
                (0.3, -extreme, 1.1, 20.0),
                (float(compute_mean(0.44)) + 1e-6, 0.4, 1.1, 1e12),
            ],
        )
add_model(
    "data y > 0; param a, b > 0; loglik (a - 1) * log(y) - (a + b) * log(1 + y) - lbeta(a, b)",
    "y",
    lambda y, a, b: (a - 1) * log(y) - (a + b) * log1p(y) - lbeta(a, b),
    [(0.7, 2.0, 3.0), (1e-12, 2.0, 3e12)],
)
add_model(
    "data y > 0; param a, s > 0; likelihood a * s^a / (y + s)^(a + 1)",
    "y",
    lambda y, a, s: log(a) + a * log(s) - (a + 1) * log(y + s),
    [(0.7, 2.0, 3.0), (0.7, 2e13, 3e13)],
)
add_model(
    "data y > 0; param s > 0; param k; loglik -log(s) - (1 + 1 / k) * log(1 + k * y / s)",
    "y",
    lambda y, s, k: -log(s) - (1 + 1 / k) * log1p(k * y / s),
    [(0.7, 2.0, k) for k in (0, -1e-9, -0.4, 9.0)],
)
add_model(
    "data y, w; param b; param r > 0; param p in (0, 1); likelihood p * (y == 0) + (1 - p) * pdf(NegativeBinomial(exp(b * w), r), y)",
    "y w",
    lambda y, w, b, r, p: log(p * (y == 0) + (1 - p) * exp(compute_negative_binomial(y, exp(b * w), r))),
    [(y, 1.0, 1.3, r, 0.2) for y in (0, 7) for r in (2.5, 1e15)],
)

for text in [
    "likelihood exp(k * cos(y - m)) / (2 * pi * besseli(0, k))",
    "loglik k * cos(y - m) - log(2 * pi) - logbesseli(0, k)",
]:
    add_model(
        f"data y; param m; param k >= 0; {text}",
        "y",
        lambda y, m, k: k * cos(y - m) - log(2 * pi * besseli(0, k)),
        [(0.5, 0.3, 0), (0.5, 0.3, 2.0), (0.5, 0.3, 49.0), (0.3004, 0.3, 5e6), (0.3000001, 0.3, 1e14)],
    )
add_model(
    "data y > 0; param v, s > 0; likelihood y / s^2 * exp(-(y^2 + v^2) / (2 * s^2)) * besseli(0, y * v / s^2)",
    "y",
    lambda y, v, s: log(y / s**2 * besseli(0, y * v / s**2)) - (y * y + v * v) / (2 * s * s),
    [(2.0, 1.5, 1.1), (1e6 + 1, 1e6, 1.1)],
)
BESSEL_POINTS = [(1.0, v, x) for v in (0.3, 7.5, 80.0) for x in (1e-30, 0.02, 3.0, 45.0, 2e3, 1e10)]
add_model(
    "data y; param v, x > 0; likelihood besselk(v, x * y) * exp(x * y)",
    "y",
    lambda y, v, x: log(besselk(v, x)) + x,
    BESSEL_POINTS,
)
add_model(
    "data y; param v, x > 0; likelihood besseli(v, x * y) * exp(-x * y)",
    "y",
    lambda y, v, x: log(besseli(v, x)) - x,
    BESSEL_POINTS,
)
add_model(
    "data y; param v, x; loglik besselk(v, x * y)",
    "y",
    lambda y, v, x: besselk(v, x),
    [(1.0, -2.5, 1.5), (1.0, 1e-9, 0.1)],
)
add_model(
    "data y > 0; param a, M > 0; param c >= 0; likelihood a * (y + c)^(a - 1) * ((M + c)^a - c^a) / ((y + c)^a + (M + c)^a - 2 * c^a)^2",
    "y",
    lambda y, a, M, c: log(
        a * (y + c) ** (a - 1) * ((M + c) ** a - c**a) / ((y + c) ** a + (M + c) ** a - 2 * c**a) ** 2
    ),
    [(1.5, 2.0, 2.6, 0.5), (1.5, 900.0, 2.6, 600.0), (1e9, 97.0, 2.6, 65.0)],
)
add_model(
    "data y > 0; param a, b > 0; likelihood a * b / (b - a) * (exp(-a * y) - exp(-b * y))",
    "y",
    lambda y, a, b: log(a * b / (b - a) * (exp(-a * y) - exp(-b * y))),
    [(2000.0, 1.0, 2.0), (2000.0, 2.0, 1.0), (0.5, 2.0, 1.0)],
)
for formula, function, values in [
    ("asinh(a * y)", mp.asinh, [-1e30, 1e-9, 2.0]),
    ("acosh(a * y)", mp.acosh, [1.001, 1e30]),
    ("atanh(a * y)", mp.atanh, [-0.999, 1e-9]),
    ("atan2(a * y, -2)", lambda a: atan2(a, -2), [-3.0, 1e-9]),
    ("Phiinv(a * y)", lambda a: sqrt(2) * mp.erfinv(2 * a - 1), [1e-20, 0.3, 0.999]),
    ("choose(a * y, 3)", lambda a: a * (a - 1) * (a - 2) / 6, [0, 1e-20, 2.0, -1.0]),
    ("choose(a, 12 * y)", lambda a: mp.binomial(a, 12), [0, 1e-20, 2.0, -1.0, 5.5, 20.0]),
    (
        "polygamma(2, a * y)",
        lambda a: mp.psi(2, 1 - a) - 2 * pi**3 * mp.cot(pi * a) / mp.sin(pi * a) ** 2,
        [-3.25, -99999.25, -1e9 - 0.125],
    ),
    ("gammainc(2.5, a * y) + betainc(2, 3.5, a * y) + logbetainc(2, 3.5, 1 - a * y)", lambda a: mpf(0), [-0.5]),
    ("betainc(2, 3.5, a * y)", lambda a: mpf(1), [1.5]),
]:
    add_model(f"data y; param a; loglik {formula}", "y", lambda y, a: function(a), [(1.0, value) for value in values])

Path(__file__).with_name("cases.jsonl").write_text(
    "".join(json.dumps(model, separators=(",", ":")) + "\n" for model in MODELS)
)
