"""Prints reference.txt: function values and partial derivatives from mpmath.

Each line is: name, derivative orders, arguments, then the result as `high low exponent`,
which stands for (high + low) * 2**exponent.
"""

from itertools import product

import mpmath as mp

mp.mp.dps = 80


def compute_gamma_tail(a, x, is_lower):
    if a < 1e4:
        return mp.gammainc(a, *((0, x) if is_lower else (x, mp.inf)), regularized=True)
    if is_lower != (x < a):
        return 1 - compute_gamma_tail(a, x, not is_lower)
    scale = (-1 if is_lower else 1) / (abs(x - a) + mp.sqrt(a))
    integral = mp.quad(
        lambda t: mp.exp(a * t * scale - x * mp.expm1(t * scale)), [0, 2, 8, 32, 200], method="gauss-legendre"
    )
    return integral * abs(scale) * mp.exp(a * mp.log(x) - x - mp.loggamma(a))


def compute_log_gamma_tail(a, x, is_lower):
    tail = compute_gamma_tail(a, x, is_lower)
    return mp.log(tail) if tail < 0.5 else mp.log1p(-compute_gamma_tail(a, x, not is_lower))


def compute_log_beta_tail(a, b, x):
    if x > (a + 1) / (a + b + 2):
        return mp.log1p(-mp.exp(compute_log_beta_tail(b, a, 1 - x)))
    series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6, force_series=True)
    return a * mp.log(x) + b * mp.log1p(-x) - mp.log(a * mp.beta(a, b) / series)


def compute_polygamma(order, x):
    if x > -50:
        return mp.polygamma(order, x)
    return (-1) ** int(order) * mp.polygamma(order, 1 - x) - mp.pi * mp.diff(lambda t: mp.cot(mp.pi * t), x, int(order))


def compute_log_phi(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def compute_normal_quantile(p):
    return mp.findroot(
        lambda x: compute_log_phi(x) - mp.log(p),
        -mp.sqrt(-2 * mp.log(p)) if p < 0.5 else mp.sqrt(2) * mp.erfinv(2 * p - 1),
    )


def compute_stirling_error(u):
    return mp.loggamma(1 / u) + (1 / u - 0.5) * mp.log(u) + 1 / u - mp.log(2 * mp.pi) / 2


def add_negatives(values):
    return values + [-value for value in values]


UNIT = [1e-300, 1e-9, 0.002, 0.3, 0.35, 0.7, 0.999999]
MODERATE = UNIT + [1.5, 4.7, 13.0, 41.3]
POSITIVE = MODERATE + [5000.25, 1e9 + 0.5]
ANGLES = add_negatives(POSITIVE + [3.141592653589793, 99999.0, 1e22, 1e300])
GAMMA = POSITIVE + [1.0000001, 2.0001, 2.9, 3.1, 29.5, -1e-9, -0.3, -7.5, -100.01]
GAMMA_PAIRS = [
    (1e-12, 0.5),
    (1e-12, 3),
    (0.3, 1e-200),
    (0.5, 1.9),
    (1, 2),
    (3, 7),
    (2.5, 1),
    (29, 31),
    (80.5, 70),
    (4, 3000),
    (900, 2),
    (9000, 9010),
    (3e4, 2.99e4),
    (3e4, 3.25e4),
    (3e4, 2.6e4),
    (1e12, 1.000001e12),
]
BETA_TRIPLES = [
    (1e-10, 3, 0.2),
    (0.5, 0.5, 0.7),
    (2, 3, 0.4),
    (2.5, 1e-8, 0.9),
    (0.2, 40, 0.3),
    (50, 70, 0.45),
    (3, 1e9, 2e-9),
    (1e9, 2.5, 0.999999997),
    (400, 5, 1e-5),
    (3e4, 5e4, 0.376),
    (5e4, 3e4, 0.63),
    (3e4, 5e4, 0.2),
]
BESSEL_PAIRS = [
    (0, 1e-9),
    (0, 2.5),
    (1, 30),
    (0.3, 199),
    (0, 201),
    (2.5, 1e6),
    (150, 140),
    (300, 0.01),
    (40, 3),
    (-0.3, 0.2),
    (-0.7, 1.5),
    (-3, 2),
    (-4.5, 60),
    (-250.5, 100),
    (-40.25, 1e-3),
]

FUNCTIONS = {
    "exp": (mp.exp, add_negatives(POSITIVE)),
    "expm1": (mp.expm1, add_negatives(POSITIVE)),
    "log": (mp.log, POSITIVE + [5e-324, 0.7071067811865476, 1.414213562373095, 1.0000001, 1e308]),
    "log1p": (mp.log1p, POSITIVE + add_negatives(UNIT)),
    "sin": (mp.sin, ANGLES),
    "cos": (mp.cos, ANGLES),
    "tan": (mp.tan, ANGLES),
    "asin": (mp.asin, add_negatives(UNIT + [1.0])),
    "acos": (mp.acos, add_negatives(UNIT) + [-1.0]),
    "atan": (mp.atan, ANGLES),
    "sinh": (mp.sinh, add_negatives(POSITIVE)),
    "cosh": (mp.cosh, POSITIVE),
    "tanh": (mp.tanh, add_negatives(POSITIVE)),
    "asinh": (mp.asinh, add_negatives(POSITIVE)),
    "acosh": (mp.acosh, [1.0000001, 1.5, 1e300]),
    "atanh": (mp.atanh, add_negatives(UNIT)),
    "atan2": (mp.atan2, list(product([-2, 1e-300, 1e300], [-1e300, 0, 3]))),
    "expm1mx": (lambda x: x * x * mp.hyp1f1(1, 3, x) / 2, add_negatives(MODERATE + [0.029, 0.031])),
    "Phiinv": (compute_normal_quantile, UNIT + [0.5000001]),
    "log1prel": (
        lambda k, z: mp.diff(lambda t: mp.log1p(t) / t, z, int(k)),
        list(product([0, 1, 2], [-0.9, 1e-9, 0.12, 0.3, 1e6])),
    ),
    "stirlerr": (
        lambda k, u: mp.diff(compute_stirling_error, u, int(k)),
        list(product([0, 1, 2], [1e-6, 0.03, 2, 1e4])),
    ),
    "sigmoid": (mp.sigmoid, add_negatives(POSITIVE)),
    "logit": (lambda x: mp.log(x / (1 - x)), UNIT + [0.5000001]),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), add_negatives(POSITIVE)),
    "log1mexp": (lambda x: mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x)), [-x for x in POSITIVE]),
    "logaddexp": (lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), [(1, 2), (-5000, -5001), (3, 3)]),
    "gamma": (mp.gamma, MODERATE + [200, -0.3, -7.5]),
    "factorial": (mp.factorial, [0, 5, 30, 2.5]),
    "lgamma": (lambda x: mp.loggamma(x).real, GAMMA + [1e300]),
    "digamma": (mp.digamma, GAMMA + [1e300]),
    "trigamma": (lambda x: compute_polygamma(1, x), GAMMA),
    "polygamma": (compute_polygamma, list(product([2, 3, 20], [1e-5, 2.5, 1e9, -3.25, -1e7 - 0.3])) + [(170, 400)]),
    "lbeta": (lambda a, b: mp.log(mp.beta(a, b)), list(product([1e-9, 2.5, 45, 1e14], [0.7, 31, 1e20]))),
    "choose": (
        mp.binomial,
        [(10, 3), (1e-20, 3), (-2.5, 4), (-2.5, 101), (300, 140), (7.5, 2.2), (2.5, 7.2), (1e15, 70)],
    ),
    "erf": (mp.erf, add_negatives(POSITIVE)),
    "erfc": (mp.erfc, add_negatives(MODERATE + [5000.25])),
    "Phi": (mp.ncdf, add_negatives(MODERATE + [12.5, 5000.25])),
    "normalpdf": (mp.npdf, MODERATE),
    "logPhi": (compute_log_phi, add_negatives(MODERATE) + [-1e9]),
    "mills": (lambda x: mp.npdf(x) / mp.ncdf(x), add_negatives(MODERATE) + [-1e9]),
}

FUNCTIONS_WITH_PARTIALS = {
    "gammainc": (lambda a, x: compute_gamma_tail(a, x, True), GAMMA_PAIRS[3:9]),
    "loggammainc": (lambda a, x: compute_log_gamma_tail(a, x, True), GAMMA_PAIRS[:-1]),
    "loggammaincc": (lambda a, x: compute_log_gamma_tail(a, x, False), GAMMA_PAIRS),
    "betainc": (lambda *args: mp.exp(compute_log_beta_tail(*args)), BETA_TRIPLES[1:6]),
    "logbetainc": (compute_log_beta_tail, BETA_TRIPLES),
    "besseli": (mp.besseli, BESSEL_PAIRS[1:4] + [(-1.5, 0.5)]),
    "logbesseli": (lambda order, x: mp.log(mp.besseli(order, x)), BESSEL_PAIRS),
    "logbesselie": (lambda order, x: mp.log(mp.besseli(order, x)) - x, [(1, 30), (2.5, 1e15), (-0.7, 1.5)]),
    "besselk": (mp.besselk, [(0.3, 2.5), (-2.5, 700)]),
    "logbesselk": (
        lambda order, x: mp.log(mp.besselk(order, x)),
        [(0.1, 1e-30), (40.5, 3), (150.5, 120), (300.5, 0.01)],
    ),
    "logbesselke": (lambda order, x: mp.log(mp.besselk(order, x)) + x, [(1.5, 30), (2.5, 1e15)]),
    "logbetainclogit": (
        lambda a, b, t: compute_log_beta_tail(a, b, mp.sigmoid(t)),
        [(2, 3, 0.4), (0.5, 4, -900), (2.5, 0.3, 60)],
    ),
}


def print_case(name, orders, args, value):
    significand, exponent = mp.frexp(value)
    high = float(significand)
    print(name, "".join(map(str, orders)).ljust(3, "0"), *map(float, args), high, float(significand - high), exponent)


def differentiate(function, args, orders):
    """Central differences with relative step 1e-26, whose error is far below the tested tolerance."""
    index = next((index for index, order in enumerate(orders) if order), None)
    if index is None:
        return function(*args)
    step = mp.mpf(1e-26) * (abs(args[index]) or 1)
    lower_orders = [order - (position == index) for position, order in enumerate(orders)]
    left, right = ([arg + sign * step * (position == index) for position, arg in enumerate(args)] for sign in (-1, 1))
    return (differentiate(function, right, lower_orders) - differentiate(function, left, lower_orders)) / (2 * step)


for name, (function, points) in FUNCTIONS.items():
    for point in points:
        args = [mp.mpf(arg) for arg in (point if isinstance(point, tuple) else [point])]
        print_case(name, [], args, function(*args))

mp.mp.dps = 110
for name, (function, points) in FUNCTIONS_WITH_PARTIALS.items():
    for point in points:
        args = [mp.mpf(arg) for arg in point]
        for orders in (
            [(0, 0), (1, 0), (2, 0), (1, 1)] if len(args) == 2 else [(0, 0, 0), (1, 0, 0), (0, 2, 0), (1, 1, 0)]
        ):
            print_case(name, orders, args, differentiate(function, args, orders))
