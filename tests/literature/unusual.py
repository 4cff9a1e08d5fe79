"""Well-posed models with unusual forms: several responses, implicit supports, bounded ranges."""

import numpy as np
from harness import Array, Case, Random, kept
from scipy import special, stats
from scipy.special import expit

norm = stats.norm


def resonance(r: Random, n: int) -> Case:
    hertz = kept(np.linspace(4.99e9, 5.01e9, n))

    def curve(b: float, a: float, f0: float, width: float) -> Array:
        return b + a / (1 + ((hertz - f0) / width) ** 2)

    y = kept(r.normal(curve(3e-9, -2e-9, 5.0043e9, 3e5), 1e-10))
    return Case(
        "data y, f\nparam b, a, f0\nparam width, sigma > 0\ny ~ Normal(b + a / (1 + ((f - f0) / width)^2), sigma)",
        {"y": y, "f": hertz},
        lambda b, a, f, w, s: norm.logpdf(y, curve(b, a, f, w), s),
        [3e-9, -2e-9, 5.0043e9, 3e5, 1e-10],
    )


def unbinned_peak(r: Random, n: int) -> Case:
    mass = kept(np.where(r.random(n) < 0.25, r.normal(5279, 12, n), r.uniform(5000, 6000, n)))
    return Case(
        "data m\nparam f in (0, 1)\nparam mu\nparam s > 0\nlikelihood f * pdf(Normal(mu, s), m) + (1 - f) / 1000",
        {"m": mass},
        lambda f, m, s: np.log(f * norm.pdf(mass, m, s) + (1 - f) / 1000),
        [0.25, 5279, 12],
    )


def damped_oscillation(r: Random, n: int) -> Case:
    t = kept(np.linspace(0, 2e-6, n))
    y = kept(r.normal(0.04 * np.exp(-t / 8e-7) * np.cos(3.1e7 * t + 1), 0.002))
    return Case(
        "data y, t\nparam A, tau, w > 0\nparam phase in (-pi, pi)\nparam s > 0\n"
        "y ~ Normal(A * exp(-t / tau) * cos(w * t + phase), s)",
        {"y": y, "t": t},
        lambda a, tau, w, p, s: norm.logpdf(y, a * np.exp(-t / tau) * np.cos(w * t + p), s),
        [0.04, 8e-7, 3.1e7, 1, 0.002],
    )


def von_bertalanffy(r: Random, n: int) -> Case:
    days = np.round(r.uniform(200, 6000, n))
    metres = kept(0.9 * -np.expm1(-7e-4 * (days + 150)) * r.lognormal(0, 0.08, n))
    return Case(
        "data L, age\nparam Linf, K > 0\nparam t0\nparam s > 0\n"
        "L ~ LogNormal(log(Linf * (1 - exp(-K * (age - t0)))), s)",
        {"L": metres, "age": days},
        lambda a, k, t, s: stats.lognorm.logpdf(metres, s, 0, a * -np.expm1(-k * (days - t))),
        [0.9, 7e-4, -150, 0.08],
    )


def ricker(r: Random, n: int) -> Case:
    stock = kept(r.uniform(1e7, 9e8, n))
    young = kept(r.gamma(8, 4000 * stock * np.exp(-3e-9 * stock) / 8))
    return Case(
        "data R, S\nparam a, b\nparam k > 0\nR ~ Gamma(k, scale = a * S * exp(-b * S) / k)",
        {"R": young, "S": stock},
        lambda a, b, k: stats.gamma.logpdf(young, k, 0, a * stock * np.exp(-b * stock) / k),
        [4000, 3e-9, 8],
    )


def frailty(r: Random, n: int) -> Case:
    x = kept(r.normal(140, 20, n))
    t = kept(5e7 * (r.exponential(size=n) / r.gamma(2, 0.5, n) / np.exp(0.03 * x)) ** (1 / 1.8))

    def loglik(s: float, k: float, v: float, b: float) -> Array:
        h = (t / s) ** k * np.exp(b * x)
        return np.log(k * h / t) - (1 / v + 1) * np.log1p(v * h)

    return Case(
        "data t > 0\ndata x\nparam s, k, v > 0\nparam b\nH = (t / s)^k * exp(b * x)\n"
        "likelihood k * H / t * (1 + v * H)^(-1/v - 1)",
        {"t": t, "x": x},
        loglik,
        [5e7, 1.8, 0.5, 0.03],
    )


def delayed_entry(r: Random, n: int) -> Case:
    entry = kept(r.uniform(60, 80, n) * 3.156e7)
    leave = kept(2.7e9 * ((entry / 2.7e9) ** 9 + r.exponential(size=n)) ** (1 / 9))
    w = stats.weibull_min
    return Case(
        "data entry, exit > 0\nparam k, s > 0\nlikelihood pdf(Weibull(k, s), exit) / sf(Weibull(k, s), entry)",
        {"entry": entry, "exit": leave},
        lambda k, s: w.logpdf(leave, k, 0, s) - w.logsf(entry, k, 0, s),
        [9, 2.7e9],
    )


def birnbaum_saunders(r: Random, n: int) -> Case:
    t = kept(stats.fatiguelife.rvs(0.4, scale=1.3e7, size=n, random_state=r))
    return Case(
        "data t > 0\nparam a, b > 0\nz = (sqrt(t / b) - sqrt(b / t)) / a\n"
        "likelihood (sqrt(t / b) + sqrt(b / t)) / (2 * a * t) * pdf(Normal(0, 1), z)",
        {"t": t},
        lambda a, b: stats.fatiguelife.logpdf(t, a, 0, b),
        [0.4, 1.3e7],
    )


def johnson_su(r: Random, n: int) -> Case:
    y = kept(stats.johnsonsu.rvs(0.6, 1.3, 4e-4, 8e-5, size=n, random_state=r))
    return Case(
        "data y\nparam g, xi\nparam d, l > 0\nz = (y - xi) / l\n"
        "likelihood d / l / sqrt(1 + z^2) * pdf(Normal(0, 1), g + d * log(z + sqrt(1 + z^2)))",
        {"y": y},
        lambda g, x, d, s: stats.johnsonsu.logpdf(y, g, d, x, s),
        [0.6, 4e-4, 1.3, 8e-5],
    )


def four_parameter_beta(r: Random, n: int) -> Case:
    y = kept(27000 + 9000 * r.beta(2.5, 3, n))
    return Case(
        "data y\nparam a, b > 0\nparam low\nparam high > low\n"
        "likelihood pdf(Beta(a, b), (y - low) / (high - low)) / (high - low)",
        {"y": y},
        lambda a, b, lo, hi: stats.beta.logpdf(y, a, b, lo, hi - lo),
        [2.5, 3, 27000, 36000],
    )


def clayton_copula(r: Random, n: int) -> Case:
    a, b = kept(-np.log((1 + r.exponential(size=n) / (v := r.gamma(0.5, 1, n))) ** -0.5) * 4e5), r.exponential(size=n)
    b = kept(-np.log((1 + b / v) ** -0.5) * 3e-3)

    def loglik(p: float, q: float, c: float) -> Array:
        inner = np.exp(c * p * a) + np.exp(c * q * b) - 1
        return np.log((1 + c) * p * q) + c * (p * a + q * b) - (2 + 1 / c) * np.log(inner)

    return Case(
        "data a, b > 0\nparam p, q, c > 0\nu = sf(Exponential(p), a)\nv = sf(Exponential(q), b)\n"
        "a ~ Exponential(p)\nb ~ Exponential(q)\nlikelihood (1 + c) * (u * v)^(-1 - c) * (u^(-c) + v^(-c) - 1)^(-2 - 1/c)",
        {"a": a, "b": b},
        loglik,
        [1 / 4e5, 1 / 3e-3, 2],
    )


def occupancy(r: Random, n: int) -> Case:
    area = kept(r.lognormal(13, 0.6, n))
    k = r.binomial(6, 0.4, n) * (r.random(n) < expit(-1 + 3e-6 * area)) * 1.0
    return Case(
        "data k, area\nparam a, b\nparam p in (0, 1)\npsi = sigmoid(a + b * area)\n"
        "likelihood psi * pdf(Binomial(6, p), k) + (1 - psi) * (k == 0)",
        {"k": k, "area": area},
        lambda a, b, p: np.log((s := expit(a + b * area)) * stats.binom.pmf(k, 6, p) + (1 - s) * (k == 0)),
        [-1, 3e-6, 0.4],
    )


def natural_mortality_probit(r: Random, n: int) -> Case:
    dose = kept(np.geomspace(1e-8, 1e-4, n))
    dead = r.binomial(30, 0.1 + 0.9 * norm.cdf(20 + 1.5 * np.log(dose))) * 1.0
    return Case(
        "data dead\ndata x = [1, log(dose)]\nparam b[x]\nparam c in (0, 1)\n"
        "dead ~ Binomial(30, c + (1 - c) * Phi(dot(b, x)))",
        {"dead": dead, "dose": dose},
        lambda a, b, c: stats.binom.logpmf(dead, 30, c + (1 - c) * norm.cdf(a + b * np.log(dose))),
        [20, 1.5, 0.1],
    )


def ces_production(r: Random, n: int) -> Case:
    k, hours = kept(r.lognormal(14, 1, n)), kept(r.lognormal(13, 1, n))

    def mean(a: float, d: float, rho: float) -> Array:
        return np.log(a) - np.log(d * k**-rho + (1 - d) * hours**-rho) / rho

    y = kept(np.exp(r.normal(mean(40, 0.4, 0.6), 0.1)))
    return Case(
        "data y, K, L > 0\nparam A > 0\nparam d in (0, 1)\nparam rho\nparam s > 0\n"
        "y ~ LogNormal(log(A * (d * K^(-rho) + (1 - d) * L^(-rho))^(-1 / rho)), s)",
        {"y": y, "K": k, "L": hours},
        lambda a, d, rho, s: norm.logpdf(np.log(y), mean(a, d, rho), s) - np.log(y),
        [40, 0.4, 0.6, 0.1],
    )


def hyperbolic_discounting(r: Random, n: int) -> Case:
    now, delay = np.round(r.uniform(1000, 9500, n)), np.round(r.uniform(1e5, 3e7, n))
    wait = (r.random(n) < expit((1e4 / (1 + 1e-7 * delay) - now) / 900)) * 1.0
    return Case(
        "data wait in {0, 1}\ndata now, delay\nparam k, beta > 0\n"
        "wait ~ Bernoulli(sigmoid(beta * (10000 / (1 + k * delay) - now)))",
        {"wait": wait, "now": now, "delay": delay},
        lambda k, b: special.log_expit((2 * wait - 1) * b * (1e4 / (1 + k * delay) - now)),
        [1e-7, 1 / 900],
    )


def planck(r: Random, n: int) -> Case:
    wave = kept(np.linspace(3e-7, 2.5e-6, n))
    flux = kept(r.normal(1, 0.05, n) * 3e-21 / wave**5 / np.expm1(0.014388 / wave / 5800))
    return Case(
        "data flux, wave\nparam A, T, cv > 0\nm = A / wave^5 / (exp(0.014388 / (wave * T)) - 1)\nflux ~ Normal(m, cv * m)",
        {"flux": flux, "wave": wave},
        lambda a, t, c: norm.logpdf(flux, (m := a / wave**5 / np.expm1(0.014388 / wave / t)), c * m),
        [3e-21, 5800, 0.05],
    )


def two_von_mises(r: Random, n: int) -> Case:
    y = kept(np.where(r.random(n) < 0.35, r.vonmises(-2.6, 8, n), r.vonmises(0.9, 3, n)))
    v = stats.vonmises
    return Case(
        "data y\nparam w in (0, 0.5)\nparam m1, m2 in [-pi, pi]\nparam k1, k2 > 0\n"
        "fn vm(m, k) = exp(k * cos(y - m)) / (2 * pi * besseli(0, k))\nlikelihood w * vm(m1, k1) + (1 - w) * vm(m2, k2)",
        {"y": y},
        lambda w, a, b, k, c: np.log(w * v.pdf(y, k, a) + (1 - w) * v.pdf(y, c, b)),
        [0.35, -2.6, 0.9, 8, 3],
    )


def omori(r: Random, n: int) -> Case:
    t = kept(np.geomspace(10, 1e7, n))
    k = r.poisson(0.1 * t * 9000 / (t + 900) ** 1.1) * 1.0
    return Case(
        "data k, t\nparam K, c, p > 0\nk ~ Poisson(0.1 * t * K / (t + c)^p)",
        {"k": k, "t": t},
        lambda a, c, p: stats.poisson.logpmf(k, 0.1 * t * a / (t + c) ** p),
        [9000, 900, 1.1],
    )


def smooth_transition(r: Random, n: int) -> Case:
    stamp = np.round(np.linspace(1.60e9, 1.61e9, n))
    y = kept(r.normal(200 + 30 * np.tanh((stamp - 1.607e9) / 3e5), 6))
    return Case(
        "data y, t\nparam a, b, t0\nparam w, s > 0\ny ~ Normal(a + b * tanh((t - t0) / w), s)",
        {"y": y, "t": stamp},
        lambda a, b, t, w, s: norm.logpdf(y, a + b * np.tanh((stamp - t) / w), s),
        [200, 30, 1.607e9, 3e5, 6],
    )


def gompertz_growth(r: Random, n: int) -> Case:
    year = kept(np.linspace(1990, 2025, n))
    y = kept(r.normal(5e9 * np.exp(-np.exp(-0.2 * (year - 2006))), 1e8))
    return Case(
        "data y, year\nparam K, a, b\nparam s > 0\ny ~ Normal(K * exp(-exp(a - b * year)), s)",
        {"y": y, "year": year},
        lambda k, a, b, s: norm.logpdf(y, k * np.exp(-np.exp(a - b * year)), s),
        [5e9, 401.2, 0.2, 1e8],
    )


CASES = [
    resonance,
    unbinned_peak,
    damped_oscillation,
    von_bertalanffy,
    ricker,
    frailty,
    delayed_entry,
    birnbaum_saunders,
    johnson_su,
    four_parameter_beta,
    clayton_copula,
    occupancy,
    natural_mortality_probit,
    ces_production,
    hyperbolic_discounting,
    planck,
    two_von_mises,
    omori,
    smooth_transition,
    gompertz_growth,
]
