"""More well-posed models: several maxima, kinks, poles and parameters on very different scales."""

import numpy as np
from harness import Array, Case, Random, kept
from scipy import special, stats
from scipy.special import expit

norm = stats.norm


def peak_on_background(r: Random, n: int) -> Case:
    energy = kept(np.linspace(1.0e5, 1.6e5, n))

    def rate(b: float, slope: float, area: float, mass: float, width: float) -> Array:
        return b * np.exp(-slope * energy) + area * norm.pdf(energy, mass, width)

    truth = [9000, 3e-5, 3e5, 125100, 1200]
    count = r.poisson(rate(*truth)) * 1.0
    return Case(
        """data count, energy
param b, slope, area, mass, width > 0
count ~ Poisson(b * exp(-slope * energy) + area * pdf(Normal(mass, width), energy))""",
        {"count": count, "energy": energy},
        lambda *p: stats.poisson.logpmf(count, rate(*p)),
        truth,
    )


def oral_dose(r: Random, n: int) -> Case:
    t = kept(np.geomspace(300, 170000, n))

    def curve(v: float, ke: float, ka: float) -> Array:
        return 0.25 / v * ka / (ka - ke) * (np.exp(-ke * t) - np.exp(-ka * t))

    c = kept(curve(35000, 2e-5, 4e-4) * r.lognormal(0, 0.2, n))
    return Case(
        """data c, t
param V, ke > 0
param ka > ke
param sigma > 0
c ~ LogNormal(log(0.25 / V * ka / (ka - ke) * (exp(-ke * t) - exp(-ka * t))), sigma)""",
        {"c": c, "t": t},
        lambda v, ke, ka, s: stats.lognorm.logpdf(c, s, 0, curve(v, ke, ka)),
        [35000, 2e-5, 4e-4, 0.2],
    )


def broken_stick(r: Random, n: int) -> Case:
    year = kept(r.uniform(1880, 2020, n))
    y = kept(r.normal(287 + 0.002 * (year - 1880) + 0.018 * np.maximum(year - 1972, 0), 0.08))
    return Case(
        """data y, year
param a, b, c, knot
param sigma > 0
y ~ Normal(a + b * year + c * max(year - knot, 0), sigma)""",
        {"y": y, "year": year},
        lambda a, b, c, k, s: norm.logpdf(y, a + b * year + c * np.maximum(year - k, 0), s),
        [287 - 3.76, 0.002, 0.018, 1972, 0.08],
        smooth=False,
    )


def stochastic_frontier(r: Random, n: int) -> Case:
    capital = kept(r.lognormal(15, 1, n))
    output = kept(np.exp(2 + 0.7 * np.log(capital) + r.normal(0, 0.1, n) - abs(r.normal(0, 0.3, n))))
    return Case(
        """data y = log(output)
data x = [1, log(capital)]
param beta[x]
param su, sv > 0
s = sqrt(su^2 + sv^2)
e = y - dot(beta, x)
likelihood 2 / s * pdf(Normal(0, 1), e / s) * Phi(-e * su / sv / s)""",
        {"output": output, "capital": capital},
        lambda a, b, u, v: stats.skewnorm.logpdf(np.log(output), -u / v, a + b * np.log(capital), np.hypot(u, v)),
        [2, 0.7, 0.3, 0.1],
    )


def ex_gaussian(r: Random, n: int) -> Case:
    rt = kept(r.normal(420000, 40000, n) + r.exponential(130000, n))
    return Case(
        """data rt
param mu
param sigma, tau > 0
likelihood exp((mu - rt) / tau + sigma^2 / (2 * tau^2)) * Phi((rt - mu) / sigma - sigma / tau) / tau""",
        {"rt": rt},
        lambda m, s, t: stats.exponnorm.logpdf(rt, t / s, m, s),
        [420000, 40000, 130000],
    )


def psychometric(r: Random, n: int) -> Case:
    nm = kept(np.linspace(560, 600, n))
    k = r.binomial(20, 0.5 + 0.45 * norm.cdf(nm, 578, 3)) * 1.0
    return Case(
        """data k, nm
param threshold
param spread > 0
param lapse in (0, 0.5)
k ~ Binomial(20, 0.5 + (0.5 - lapse) * Phi((nm - threshold) / spread))""",
        {"k": k, "nm": nm},
        lambda m, s, q: stats.binom.logpmf(k, 20, 0.5 + (0.5 - q) * norm.cdf(nm, m, s)),
        [578, 3, 0.05],
    )


def rice(r: Random, n: int) -> Case:
    volts = kept(stats.rice.rvs(30, scale=2e-6, size=n, random_state=r))
    return Case(
        """data v > 0
param nu, s > 0
likelihood v / s^2 * exp(-(v^2 + nu^2) / (2 * s^2)) * besseli(0, v * nu / s^2)""",
        {"v": volts},
        lambda nu, s: stats.rice.logpdf(volts, nu / s, 0, s),
        [6e-5, 2e-6],
    )


def singh_maddala(r: Random, n: int) -> Case:
    income = kept(stats.burr12.rvs(2.8, 1.2, scale=4.2e6, size=n, random_state=r))
    return Case(
        """data y > 0
param a, b, q > 0
likelihood a * q * y^(a - 1) / (b^a * (1 + (y / b)^a)^(1 + q))""",
        {"y": income},
        lambda a, b, q: stats.burr12.logpdf(income, a, q, 0, b),
        [2.8, 4.2e6, 1.2],
    )


def growth_curve(r: Random, n: int) -> Case:
    year = kept(np.linspace(1790, 2020, n))
    people = kept(r.normal(4e8 / (1 + np.exp(-0.025 * (year - 1965))), 4e6))
    return Case(
        """data people, year
param K, rate, midpoint
param sigma > 0
people ~ Normal(K / (1 + exp(-rate * (year - midpoint))), sigma)""",
        {"people": people, "year": year},
        lambda k, g, m, s: norm.logpdf(people, k * expit(g * (year - m)), s),
        [4e8, 0.025, 1965, 4e6],
    )


def sinusoid(r: Random, n: int) -> Case:
    t = kept(np.sort(r.uniform(0, 3e6, n)))
    y = kept(r.normal(-33000 + 56 * np.sin(2 * np.pi * t / 365500) + 20 * np.cos(2 * np.pi * t / 365500), 15))
    return Case(
        """data y, t
param level, a, b
param period, sigma > 0
y ~ Normal(level + a * sin(2 * pi * t / period) + b * cos(2 * pi * t / period), sigma)""",
        {"y": y, "t": t},
        lambda c, a, b, p, s: norm.logpdf(y, c + a * np.sin(2 * np.pi * t / p) + b * np.cos(2 * np.pi * t / p), s),
        [-33000, 56, 20, 365500, 15],
    )


def meta_analysis(r: Random, n: int) -> Case:
    se = kept(r.uniform(1e-5, 6e-5, n))
    g = kept(r.normal(6.674e-2, np.hypot(se, 3e-5)))
    return Case(
        """data g, se
param mu
param tau2 >= 0
g ~ Normal(mu, variance = se^2 + tau2)""",
        {"g": g, "se": se},
        lambda m, t: norm.logpdf(g, m, np.sqrt(se**2 + t)),
        [6.674e-2, 9e-10],
    )


def mixture_of_regressions(r: Random, n: int) -> Case:
    x = kept(r.uniform(1e4, 9e4, n))
    y = kept(np.where(r.random(n) < 0.3, r.normal(0.9 - 8e-6 * x, 0.03), r.normal(0.1 + 6e-6 * x, 0.06)))
    return Case(
        """data y
data x = [1, size]
param a[x], b[x]
param s1, s2 > 0
param w in (0, 0.5)
likelihood w * pdf(Normal(dot(a, x), s1), y) + (1 - w) * pdf(Normal(dot(b, x), s2), y)""",
        {"y": y, "size": x},
        lambda a, b, c, d, s, t, w: np.log(w * norm.pdf(y, a + b * x, s) + (1 - w) * norm.pdf(y, c + d * x, t)),
        [0.9, -8e-6, 0.1, 6e-6, 0.03, 0.06, 0.3],
    )


def two_lifetimes(r: Random, n: int) -> Case:
    t = kept(np.linspace(0, 4e-8, n))
    k = r.poisson(9000 * np.exp(-t / 8e-10) + 2000 * np.exp(-t / 6e-9) + 15) * 1.0
    return Case(
        """data k, t
param a1, a2, tau1 > 0
param tau2 > tau1
param dark > 0
k ~ Poisson(a1 * exp(-t / tau1) + a2 * exp(-t / tau2) + dark)""",
        {"k": k, "t": t},
        lambda a, b, s, u, d: stats.poisson.logpmf(k, a * np.exp(-t / s) + b * np.exp(-t / u) + d),
        [9000, 2000, 8e-10, 6e-9, 15],
    )


def shifted_log_normal(r: Random, n: int) -> Case:
    y = kept(-52000 + r.lognormal(8, 0.5, n))
    return Case(
        """data y
param shift, mu
param sigma > 0
likelihood pdf(LogNormal(mu, sigma), y - shift)""",
        {"y": y},
        lambda c, m, s: stats.lognorm.logpdf(y, s, c, np.exp(m)),
        [-52000, 8, 0.5],
    )


def gompertz_makeham(r: Random, n: int) -> Case:
    age, exposure = kept(np.linspace(20, 100, n) * 365), np.round(r.uniform(1e6, 3e7, n))
    deaths = r.poisson(exposure * (2e-6 + 5e-8 * 1.00027**age)) * 1.0
    return Case(
        """data deaths, age, exposure
param A, B > 0
param c > 1
deaths ~ Poisson(exposure * (A + B * c^age))""",
        {"deaths": deaths, "age": age, "exposure": exposure},
        lambda a, b, c: stats.poisson.logpmf(deaths, exposure * (a + b * c**age)),
        [2e-6, 5e-8, 1.00027],
    )


def arrhenius_life(r: Random, n: int) -> Case:
    kelvin = np.resize([423.0, 443, 463, 493], n)
    life = 2e-7 * np.exp(0.9 / (8.617e-5 * kelvin)) * r.weibull(2.2, n)
    t, d = kept(np.minimum(life, 8000)), (life < 8000) * 1.0

    def loglik(a: float, e: float, k: float) -> Array:
        z = t / (a * np.exp(e / (8.617e-5 * kelvin)))
        return d * np.log(k * z**k / t) - z**k

    return Case(
        """data t > 0
data d in {0, 1}
data kelvin
param A > 0
param Ea
param k > 0
s = A * exp(Ea / (0.00008617 * kelvin))
likelihood pdf(Weibull(k, s), t)^d * sf(Weibull(k, s), t)^(1 - d)""",
        {"t": t, "d": d, "kelvin": kelvin},
        loglik,
        [2e-7, 0.9, 2.2],
    )


def gev_sea_level(r: Random, n: int) -> Case:
    y = kept(stats.genextreme.rvs(0.3, 3.87e-3, 2e-4, size=n, random_state=r))
    return Case(
        """data y
param mu, sigma, xi
t = (1 + xi * (y - mu) / sigma)^(-1 / xi)
likelihood t^(xi + 1) * exp(-t) / sigma""",
        {"y": y},
        lambda m, s, xi: stats.genextreme.logpdf(y, -xi, m, s),
        [3.87e-3, 2e-4, -0.3],
    )


def grouped_normal(r: Random, n: int) -> Case:
    x = kept(r.uniform(0, 40, n))
    low = np.floor(r.normal(9.1e5 + 900 * x, 4000) / 2500) * 2500
    return Case(
        """data low, high
data x = [1, years]
param beta[x]
param sigma > 0
mu = dot(beta, x)
likelihood Phi((high - mu) / sigma) - Phi((low - mu) / sigma)""",
        {"low": low, "high": low + 2500, "years": x},
        lambda a, b, s: np.log(norm.cdf(low + 2500, a + b * x, s) - norm.cdf(low, a + b * x, s)),
        [9.1e5, 900, 4000],
    )


def generalised_gamma(r: Random, n: int) -> Case:
    y = kept(stats.gengamma.rvs(0.6, 2.5, scale=7e4, size=n, random_state=r))
    return Case(
        """data y > 0
param a, d, p > 0
likelihood p / a^d * y^(d - 1) * exp(-(y / a)^p) / gamma(d / p)""",
        {"y": y},
        lambda a, d, p: np.log(p / y) + d * np.log(y / a) - (y / a) ** p - special.gammaln(d / p),
        [7e4, 1.5, 2.5],
    )


def heteroscedastic_power(r: Random, n: int) -> Case:
    s = kept(np.geomspace(2e-7, 4e-4, n))
    mean = 3e-9 * s / (1.5e-5 + s)
    v = kept(r.normal(mean, 2e-4 * mean**0.7))
    return Case(
        """data v, s
param vmax, km, c > 0
param power
m = vmax * s / (km + s)
v ~ Normal(m, c * m^power)""",
        {"v": v, "s": s},
        lambda a, k, c, p: norm.logpdf(v, (m := a * s / (k + s)), c * m**p),
        [3e-9, 1.5e-5, 2e-4, 0.7],
    )


CASES = [
    peak_on_background,
    oral_dose,
    broken_stick,
    stochastic_frontier,
    ex_gaussian,
    psychometric,
    rice,
    singh_maddala,
    growth_curve,
    sinusoid,
    meta_analysis,
    mixture_of_regressions,
    two_lifetimes,
    shifted_log_normal,
    gompertz_makeham,
    arrhenius_life,
    gev_sea_level,
    grouped_normal,
    generalised_gamma,
    heteroscedastic_power,
]
