"""Well-posed models from the applied literature, on simulated data in awkward units."""

import numpy as np
from harness import Array, Case, Random, kept
from scipy import special, stats
from scipy.special import expit

norm = stats.norm


def gev_trend(r: Random, n: int) -> Case:
    year = np.arange(1900.0, 1900 + n)
    flow = kept(stats.genextreme.rvs(-0.2, 42000 + 35 * (year - 1900), 9000, random_state=r))
    return Case(
        """data flow, year
param a, b, xi
param sigma > 0
t = 1 + xi * (flow - a - b * year) / sigma
loglik -log(sigma) - (1 + 1/xi) * log(t) - t^(-1/xi)""",
        {"flow": flow, "year": year},
        lambda a, b, xi, s: stats.genextreme.logpdf(flow, -xi, a + b * year, s),
        [42000 - 35 * 1900, 35, 0.2, 9000],
    )


def generalised_pareto(r: Random, n: int) -> Case:
    loss = kept(stats.genpareto.rvs(-0.2, 2.5e6, 7e5, size=n, random_state=r))
    return Case(
        """data loss
const u = 2500000
param sigma > 0
param xi
likelihood (1 + xi * (loss - u) / sigma)^(-1/xi - 1) / sigma""",
        {"loss": loss},
        lambda s, xi: stats.genpareto.logpdf(loss, xi, 2.5e6, s),
        [7e5, -0.2],
    )


def gompertz(r: Random, n: int) -> Case:
    male = r.integers(0, 2, n) * 1.0
    life = np.log1p(r.exponential(size=n) * 2.4e-4 / (1e-7 * np.exp(0.5 * male))) / 2.4e-4
    days, dead = kept(np.minimum(life, 33000)), (life < 33000) * 1.0
    return Case(
        """data days > 0
data dead in {0, 1}
data male
param a, b > 0
param beta
level = a * exp(beta * male)
loglik dead * log(level * exp(b * days)) - level / b * (exp(b * days) - 1)""",
        {"days": days, "dead": dead, "male": male},
        lambda a, b, c: dead * (np.log(a) + c * male + b * days) - a * np.exp(c * male) / b * np.expm1(b * days),
        [1e-7, 2.4e-4, 0.5],
    )


def log_logistic(r: Random, n: int) -> Case:
    dose = kept(r.uniform(0, 2e-3, n))
    life = stats.fisk.rvs(2.5, scale=np.exp(14 - 600 * dose), random_state=r)
    t, d = kept(np.minimum(life, 1.5e6)), (life < 1.5e6) * 1.0
    return Case(
        """data t > 0
data d in {0, 1}
data x = [1, dose]
param beta[x]
param k > 0
s = exp(dot(beta, x))
S = 1 / (1 + (t / s)^k)
f = (k / s) * (t / s)^(k - 1) / (1 + (t / s)^k)^2
likelihood f^d * S^(1 - d)""",
        {"t": t, "d": d, "dose": dose},
        lambda a, b, k: np.where(
            d, stats.fisk.logpdf(t, k, 0, np.exp(a + b * dose)), stats.fisk.logsf(t, k, 0, np.exp(a + b * dose))
        ),
        [14, -600, 2.5],
    )


def mixture_cure(r: Random, n: int) -> Case:
    age = np.round(r.normal(22000, 4000, n))
    life = np.where(r.random(n) < expit(3 - 1.6e-4 * age), np.inf, 400 * r.weibull(1.4, n))
    end = r.uniform(300, 3000, n)
    t, d = kept(np.minimum(life, end)), (life < end) * 1.0

    def loglik(a: float, b: float, k: float, s: float) -> Array:
        cured, w = expit(a + b * age), stats.weibull_min
        return np.log(np.where(d, (1 - cured) * w.pdf(t, k, 0, s), cured + (1 - cured) * w.sf(t, k, 0, s)))

    return Case(
        """data t > 0
data d in {0, 1}
data z = [1, age]
param g[z]
param k, s > 0
cured = sigmoid(dot(g, z))
likelihood ((1 - cured) * pdf(Weibull(k, s), t))^d * (cured + (1 - cured) * sf(Weibull(k, s), t))^(1 - d)""",
        {"t": t, "d": d, "age": age},
        loglik,
        [3, -1.6e-4, 1.4, 400],
    )


def interval_censored(r: Random, n: int) -> Case:
    arm = r.integers(0, 2, n) * 1.0
    left = np.floor(np.exp(15 + 0.4 * arm) * r.weibull(1.7, n) / 604800) * 604800
    right = left + 604800
    return Case(
        """data left >= 0
data right > 0
data arm
param a, b
param k > 0
s = exp(a + b * arm)
likelihood cdf(Weibull(k, s), right) - cdf(Weibull(k, s), left)""",
        {"left": left, "right": right, "arm": arm},
        lambda a, b, k: np.log(
            np.exp(-((left / np.exp(a + b * arm)) ** k)) - np.exp(-((right / np.exp(a + b * arm)) ** k))
        ),
        [15, 0.4, 1.7],
    )


def censored_gamma(r: Random, n: int) -> Case:
    life = r.gamma(6, 3e-7, n)
    t, d = kept(np.minimum(life, 2e-6)), (life < 2e-6) * 1.0
    return Case(
        """data t > 0
data d in {0, 1}
param shape, rate > 0
likelihood if d == 1 then pdf(Gamma(shape, rate), t) else sf(Gamma(shape, rate), t)""",
        {"t": t, "d": d},
        lambda a, b: np.where(d, stats.gamma.logpdf(t, a, 0, 1 / b), stats.gamma.logsf(t, a, 0, 1 / b)),
        [6, 1 / 3e-7],
    )


def heckman(r: Random, n: int) -> Case:
    school, other = np.round(r.normal(13, 2.5, n)), kept(r.lognormal(10, 0.5, n))
    u, e = r.normal(size=(2, n))
    works = (0.2 + 0.12 * school - 5e-5 * other + u > 0) * 1.0
    wage = np.where(works, kept(8000 + 2500 * school + 9000 * (0.6 * u + 0.8 * e)), np.nan)

    def loglik(b0: float, b1: float, g0: float, g1: float, g2: float, s: float, rho: float) -> Array:
        index, z = g0 + g1 * school + g2 * other, (wage - b0 - b1 * school) / s
        seen = norm.logpdf(z) - np.log(s) + norm.logcdf((index + rho * z) / np.sqrt(1 - rho**2))
        return np.where(works, seen, norm.logcdf(-index))

    return Case(
        """data works in {0, 1}
data wage
data x = [1, school]
data z = [1, school, other]
param beta[x], gamma[z]
param sigma > 0
param rho in (-1, 1)
e = (wage - dot(beta, x)) / sigma
seen = pdf(Normal(dot(beta, x), sigma), wage) * Phi((dot(gamma, z) + rho * e) / sqrt(1 - rho^2))
likelihood if works == 1 then seen else 1 - Phi(dot(gamma, z))""",
        {"works": works, "wage": wage, "school": school, "other": other},
        loglik,
        [8000, 2500, 0.2, 0.12, -5e-5, 9000, 0.6],
    )


def four_parameter_logistic(r: Random, n: int) -> Case:
    molar = kept(np.resize(np.r_[0, 1e-10 * 3.0 ** np.arange(9)], n))
    signal = kept(r.normal(1200 + 52000 / (1 + (molar / 8e-9) ** 1.3), 1500))
    return Case(
        """data signal
data molar >= 0
param bottom, top
param ec50, hill, sigma > 0
signal ~ Normal(bottom + (top - bottom) / (1 + (molar / ec50)^hill), sigma)""",
        {"signal": signal, "molar": molar},
        lambda lo, hi, c, h, s: norm.logpdf(signal, lo + (hi - lo) / (1 + (molar / c) ** h), s),
        [1200, 53200, 8e-9, 1.3, 1500],
    )


def binary_emax(r: Random, n: int) -> Case:
    dose = np.resize([0.0, 5e3, 2e4, 5e4, 1.5e5, 6e5], n)
    y = r.binomial(12, expit(-2 + 3.5 * dose / (3e4 + dose))) * 1.0
    return Case(
        """data y, dose
param e0, emax
param ed50 > 0
y ~ Binomial(12, sigmoid(e0 + emax * dose / (ed50 + dose)))""",
        {"y": y, "dose": dose},
        lambda a, b, c: stats.binom.logpmf(y, 12, expit(a + b * dose / (c + dose))),
        [-2, 3.5, 3e4],
    )


def truncated_regression(r: Random, n: int) -> Case:
    born = np.round(r.uniform(1750, 1850, n))
    mean = 2400 - 0.4 * born
    height = kept(stats.truncnorm.rvs((1650 - mean) / 65, np.inf, mean, 65, random_state=r))
    return Case(
        """data height
data x = [1, born]
param beta[x]
param sigma > 0
mu = dot(beta, x)
likelihood pdf(Normal(mu, sigma), height) / (1 - cdf(Normal(mu, sigma), 1650))""",
        {"height": height, "born": born},
        lambda a, b, s: norm.logpdf(height, a + b * born, s) - norm.logsf(1650, a + b * born, s),
        [2400, -0.4, 65],
    )


def von_mises(r: Random, n: int) -> Case:
    bearing = kept(np.degrees(r.vonmises(np.radians(335), 4, n)) % 360)
    return Case(
        """data bearing
param mu in [0, 360]
param kappa > 0
likelihood exp(kappa * cos((bearing - mu) * pi / 180)) / (360 * besseli(0, kappa))""",
        {"bearing": bearing},
        lambda m, k: stats.vonmises.logpdf(np.radians(bearing - m), k) + np.log(np.pi / 180),
        [335, 4],
    )


def wrapped_cauchy(r: Random, n: int) -> Case:
    second = kept((79000 + 86400 / (2 * np.pi) * -np.log(0.7) * r.standard_cauchy(n)) % 86400)
    return Case(
        """data second
param peak in (0, 86400)
param rho in (0, 1)
likelihood (1 - rho^2) / (86400 * (1 + rho^2 - 2 * rho * cos(2 * pi * (second - peak) / 86400)))""",
        {"second": second},
        lambda m, c: stats.wrapcauchy.logpdf((second - m) % 86400, c, 0, 86400 / (2 * np.pi)),
        [79000, 0.7],
    )


def hurdle_negative_binomial(r: Random, n: int) -> Case:
    income = kept(r.lognormal(10.8, 0.5, n))
    p = 2 / (2 + np.exp(1 + 1e-5 * income))
    positive = stats.nbinom.ppf(r.uniform(p**2, 1), 2, p)
    y = np.where(r.random(n) < expit(-0.5 + 2e-5 * income), positive, 0)

    def loglik(a: float, b: float, c: float, d: float, size: float) -> Array:
        q, p = expit(a + b * income), size / (size + np.exp(c + d * income))
        return np.where(y == 0, np.log1p(-q), np.log(q) + stats.nbinom.logpmf(y, size, p) - np.log1p(-(p**size)))

    return Case(
        """data y >= 0
data x = [1, income]
param g[x], b[x]
param size > 0
q = sigmoid(dot(g, x))
mu = exp(dot(b, x))
count = pdf(NegativeBinomial(mu, size), y) / (1 - pdf(NegativeBinomial(mu, size), 0))
likelihood if y == 0 then 1 - q else q * count""",
        {"y": y, "income": income},
        loglik,
        [-0.5, 2e-5, 1, 1e-5, 2],
    )


def beta_binomial(r: Random, n: int) -> Case:
    reads = r.integers(2000, 90000, n) * 1.0
    hits = r.binomial(reads.astype(int), r.beta(3, 4000, n)) * 1.0
    return Case(
        """data hits, reads
param a, b > 0
loglik log(choose(reads, hits)) + lbeta(hits + a, reads - hits + b) - lbeta(a, b)""",
        {"hits": hits, "reads": reads},
        lambda a, b: stats.betabinom.logpmf(hits, reads, a, b),
        [3, 4000],
    )


def skew_normal(r: Random, n: int) -> Case:
    pascal = kept(stats.skewnorm.rvs(-3, 102300, 1100, size=n, random_state=r))
    return Case(
        """data pascal
param xi, alpha
param omega > 0
likelihood 2 * pdf(Normal(xi, omega), pascal) * Phi(alpha * (pascal - xi) / omega)""",
        {"pascal": pascal},
        lambda m, a, s: stats.skewnorm.logpdf(pascal, a, m, s),
        [102300, -3, 1100],
    )


def box_cox(r: Random, n: int) -> Case:
    area = kept(r.uniform(400, 5000, n))
    price = kept(special.inv_boxcox(r.normal(60 + 0.03 * area, 9), 0.3))
    return Case(
        """data price > 0
data x = [1, area]
param beta[x], lambda
param sigma > 0
z = (price^lambda - 1) / lambda
likelihood pdf(Normal(dot(beta, x), sigma), z) * price^(lambda - 1)""",
        {"price": price, "area": area},
        lambda a, b, k, s: norm.logpdf(special.boxcox(price, k), a + b * area, s) + (k - 1) * np.log(price),
        [60, 0.03, 0.3, 9],
    )


def three_parameter_weibull(r: Random, n: int) -> Case:
    cycles = kept(3.1e6 + 8e5 * r.weibull(2.6, n))
    return Case(
        """param shape, scale > 0
param origin
data cycles > origin
likelihood pdf(Weibull(shape, scale), cycles - origin)""",
        {"cycles": cycles},
        lambda k, s, m: stats.weibull_min.logpdf(cycles, k, m, s),
        [2.6, 8e5, 3.1e6],
    )


def three_normals(r: Random, n: int) -> Case:
    group = r.choice(3, n, p=[0.2, 0.5, 0.3])
    y = kept(r.normal(np.array([4.1e-7, 5.3e-7, 6.6e-7])[group], np.array([1e-8, 3e-8, 2e-8])[group]))
    return Case(
        """data y
param m1
param m2 > m1
param m3 > m2
param s1, s2, s3 > 0
param p1 in (0, 1)
param p2 in (0, 1 - p1)
likelihood p1 * pdf(Normal(m1, s1), y) + p2 * pdf(Normal(m2, s2), y) + (1 - p1 - p2) * pdf(Normal(m3, s3), y)""",
        {"y": y},
        lambda a, b, c, s, t, u, p, q: np.log(
            p * norm.pdf(y, a, s) + q * norm.pdf(y, b, t) + (1 - p - q) * norm.pdf(y, c, u)
        ),
        [4.1e-7, 5.3e-7, 6.6e-7, 1e-8, 3e-8, 2e-8, 0.2, 0.5],
    )


def quantile_regression(r: Random, n: int) -> Case:
    income = kept(r.lognormal(10.5, 0.5, n))
    food = kept(2000 + income * (0.1 + r.gamma(3, 0.02, n)))
    return Case(
        """data food
data x = [1, income]
const tau = 0.9
param beta[x]
param s > 0
u = (food - dot(beta, x)) / s
likelihood tau * (1 - tau) / s * exp(-u * (tau - (u < 0)))""",
        {"food": food, "income": income},
        lambda a, b, s: np.log(0.09 / s) - (u := (food - a - b * income) / s) * (0.9 - (u < 0)),
        [2000, 0.2, 300],
        smooth=False,
    )


CASES = [
    gev_trend,
    generalised_pareto,
    gompertz,
    log_logistic,
    mixture_cure,
    interval_censored,
    censored_gamma,
    heckman,
    four_parameter_logistic,
    binary_emax,
    truncated_regression,
    von_mises,
    wrapped_cauchy,
    hurdle_negative_binomial,
    beta_binomial,
    skew_normal,
    box_cox,
    three_parameter_weibull,
    three_normals,
    quantile_regression,
]
