"""Models and data for which the right result is a verdict, in the user's names."""

import numpy as np
from harness import Case, Random, kept
from scipy import stats
from scipy.special import expit


def half_normal_skew(r: Random, n: int) -> Case:
    return Case(
        "data y\nparam xi, alpha\nparam omega > 0\n"
        "likelihood 2 * pdf(Normal(xi, omega), y) * Phi(alpha * (y - xi) / omega)",
        {"y": kept(5e4 + r.exponential(300, n))},
        status="no_maximum",
        names=["alpha"],
    )


def emax_on_a_line(r: Random, n: int) -> Case:
    dose = np.resize([0.0, 100, 200, 400, 800], n)
    return Case(
        "data y, dose\nparam e0, emax\nparam ed50, sigma > 0\ny ~ Normal(e0 + emax * dose / (ed50 + dose), sigma)",
        {"y": kept(r.normal(3 + 0.01 * dose + 4e-6 * dose**2, 0.5)), "dose": dose},
        status="no_maximum",
        names=["ed50", "emax"],
    )


def probit_with_a_scale(r: Random, n: int) -> Case:
    x = kept(r.normal(5e4, 1e4, n))
    return Case(
        "data y in {0, 1}\ndata x\nparam a, b\nparam sigma > 0\ny ~ Bernoulli(Phi((a + b * x) / sigma))",
        {"y": (x + r.normal(0, 1e4, n) > 5.2e4) * 1.0, "x": x},
        status="not_identified",
        names=["sigma", "a", "b"],
    )


def catchability(r: Random, n: int) -> Case:
    effort = kept(r.uniform(1e3, 9e3, n))
    return Case(
        "data catch, effort\nparam q in (0, 1)\nparam stock > 0\ncatch ~ Poisson(q * stock * effort)",
        {"catch": r.poisson(0.004 * effort) * 1.0, "effort": effort},
        status="not_identified",
        names=["q", "stock"],
    )


def homogeneous_studies(r: Random, n: int) -> Case:
    se = kept(r.uniform(100, 600, n))
    return Case(
        "data g, se\nparam mu\nparam tau2 >= 0\ng ~ Normal(mu, variance = se^2 + tau2)",
        {"g": kept(r.normal(5e4, 0.6 * se)), "se": se},
        status="boundary",
        names=["tau2"],
    )


def homogeneous_studies_by_sd(r: Random, n: int) -> Case:
    se = kept(r.uniform(1e-6, 6e-6, n))
    return Case(
        "data g, se\nparam mu\nparam tau > 0\ng ~ Normal(mu, sqrt(se^2 + tau^2))",
        {"g": kept(r.normal(1e-3, 0.6 * se)), "se": se},
        status="boundary",
        names=["tau"],
    )


def too_few_zeros(r: Random, n: int) -> Case:
    return Case(
        "data y\nparam w in (0, 1)\nparam rate > 0\nlikelihood w * (y == 0) + (1 - w) * pdf(Poisson(rate), y)",
        {"y": r.binomial(3, 0.6, n) * 1.0},
        status="boundary",
        names=["w"],
    )


def light_tails(r: Random, n: int) -> Case:
    return Case(
        "data y\nparam mu\nparam sigma, nu > 0\ny ~ StudentT(nu, mu, sigma)",
        {"y": kept(r.uniform(7e5, 9e5, n))},
        status="no_maximum",
        names=["nu"],
    )


def underdispersed_beta_binomial(r: Random, n: int) -> Case:
    return Case(
        "data k\nparam a, b > 0\nloglik log(choose(40, k)) + lbeta(k + a, 40 - k + b) - lbeta(a, b)",
        {"k": r.integers(10, 14, n) * 1.0},
        status="no_maximum",
        names=["a", "b"],
    )


def arm_with_no_events(r: Random, n: int) -> Case:
    arm = r.integers(0, 2, n) * 1.0
    return Case(
        "data t > 0\ndata d in {0, 1}\ndata x = [1, arm]\nparam beta[x]\nparam k > 0\ns = exp(dot(beta, x))\n"
        "likelihood pdf(Weibull(k, s), t)^d * sf(Weibull(k, s), t)^(1 - d)",
        {"t": kept(3e6 * r.weibull(1.5, n)), "d": 1 - arm, "arm": arm},
        status="no_maximum",
        names=["beta[arm]"],
    )


def shifted_gamma_with_a_pole(r: Random, n: int) -> Case:
    return Case(
        "data y\nparam shape, rate > 0\nparam origin\nlikelihood pdf(Gamma(shape, rate), y - origin)",
        {"y": kept(2000 + r.gamma(0.6, 5000, n))},
        status="no_maximum",
        names=["origin"],
    )


def short_tailed_pareto(r: Random, n: int) -> Case:
    return Case(
        "data y\nparam sigma > 0\nparam xi\nlikelihood (1 + xi * y / sigma)^(-1/xi - 1) / sigma",
        {"y": kept(stats.genpareto.rvs(-1.6, 0, 4e4, size=n, random_state=r))},
        status="no_maximum",
    )


def age_period_cohort(r: Random, n: int) -> Case:
    age, year = r.integers(30, 80, n) * 1.0, r.integers(1980, 2020, n) * 1.0
    return Case(
        "data y\ndata x = [1, age, year, born]\nparam b[x]\nparam size > 0\ny ~ NegativeBinomial(exp(dot(b, x)), size)",
        {"y": r.poisson(r.gamma(3, np.exp(0.04 * age) / 3)) * 1.0, "age": age, "year": year, "born": year - age},
        status="not_identified",
        names=["b[age]", "b[year]", "b[born]"],
    )


def mixture_of_coins(r: Random, n: int) -> Case:
    return Case(
        "data y in {0, 1}\nparam w, p, q in (0, 1)\ny ~ Bernoulli(w * p + (1 - w) * q)",
        {"y": (r.random(n) < 0.3) * 1.0},
        status="not_identified",
    )


def separated_bioassay(r: Random, n: int) -> Case:
    dose = kept(np.geomspace(1e-9, 1e-5, n))
    return Case(
        "data dead in {0, 1}\ndata dose > 0\nparam ld50, slope > 0\ndead ~ Bernoulli(1 / (1 + (ld50 / dose)^slope))",
        {"dead": (dose > 2e-7) * 1.0, "dose": dose},
        status="no_maximum",
        names=["slope"],
    )


def truncated_beyond_exponential(r: Random, n: int) -> Case:
    return Case(
        "data y\nparam mu\nparam sigma > 0\nlikelihood pdf(Normal(mu, sigma), y) / sf(Normal(mu, sigma), 1000)",
        {"y": kept(1000 + 50 * r.weibull(0.7, n))},
        status="no_maximum",
        names=["mu", "sigma"],
    )


def two_parameter_exponential(r: Random, n: int) -> Case:
    return Case(
        "data y\nparam rate > 0\nparam origin\nlikelihood pdf(Exponential(rate), y - origin)",
        {"y": kept(8e6 + r.exponential(4e4, n))},
        status="boundary",
        names=["origin"],
    )


def lomax_on_light_tails(r: Random, n: int) -> Case:
    return Case(
        "data y > 0\nparam alpha, lambda > 0\nlikelihood alpha / lambda * (1 + y / lambda)^(-alpha - 1)",
        {"y": kept(r.gamma(2, 3e4, n))},
        status="no_maximum",
        names=["alpha", "lambda"],
    )


def perfectly_dependent_errors(r: Random, n: int) -> Case:
    x = kept(r.normal(170, 9, n))
    return Case(
        "data a, b\nparam m1, m2\nparam s1, s2 > 0\nparam rho in (-1, 1)\na ~ Normal(m1, s1)\n"
        "b ~ Normal(m2 + rho * s2 / s1 * (a - m1), s2 * sqrt(1 - rho^2))",
        {"a": x, "b": x * 10},
        status="no_maximum",
        names=["rho"],
    )


def log_binomial_at_one(r: Random, n: int) -> Case:
    x = kept(r.uniform(0, 5000, n))
    return Case(
        "data y in {0, 1}\ndata x\nparam a, b\ny ~ Bernoulli(exp(a + b * x))",
        {"y": (r.random(n) < expit(-3 + 0.002 * x)) * 1.0, "x": x},
        status="boundary",
    )


CASES = [
    half_normal_skew,
    emax_on_a_line,
    probit_with_a_scale,
    catchability,
    homogeneous_studies,
    homogeneous_studies_by_sd,
    too_few_zeros,
    light_tails,
    underdispersed_beta_binomial,
    arm_with_no_events,
    shifted_gamma_with_a_pole,
    short_tailed_pareto,
    age_period_cohort,
    mixture_of_coins,
    separated_bioassay,
    truncated_beyond_exponential,
    two_parameter_exponential,
    lomax_on_light_tails,
    perfectly_dependent_errors,
    log_binomial_at_one,
]
