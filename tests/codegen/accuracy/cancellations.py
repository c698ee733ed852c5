"""Formulas that cancel or overflow as written, in real x, h, a, b, c, positive r, k, a count n."""

# The worked examples and problems of Hamming's Numerical Methods for Scientists and Engineers,
# chapter 3, under the names that they have in the benchmarks of Herbie.
HAMMING = {
    "expax": "exp(a * x) - 1",
    "expq2": "exp(x) / (exp(x) - 1)",
    "quadp": "(-b + sqrt(b**2 - 4 * a * c)) / (2 * a)",
    "quadm": "(-b - sqrt(b**2 - 4 * a * c)) / (2 * a)",
    "quad2p": "(-b + sqrt(b**2 - a * c)) / a",
    "quad2m": "(-b - sqrt(b**2 - a * c)) / a",
    "2sqrt": "sqrt(r + 1) - sqrt(r)",
    "2isqrt": "1 / sqrt(r) - 1 / sqrt(r + 1)",
    "2frac": "1 / (x + 1) - 1 / x",
    "3frac": "1 / (x + 1) - 2 / x + 1 / (x - 1)",
    "2cbrt": "cbrt(r + 1) - cbrt(r)",
    "2log": "log(r + 1) - log(r)",
    "exp2": "exp(x) - 2 + exp(-x)",
    "expm1": "exp(x) - 1",
    "logs": "(r + 1) * log(r + 1) - r * log(r) - 1",
    "invcot": "1 / x - 1 / tan(x)",
    "qlog": "log(1 - x) / log(1 + x)",
    "cos2": "(1 - cos(x)) / x**2",
    "expq3": "h * (exp((a + b) * h) - 1) / ((exp(a * h) - 1) * (exp(b * h) - 1))",
    "logq": "log((1 - x) / (1 + x))",
    "sqrtexp": "sqrt((exp(2 * x) - 1) / (exp(x) - 1))",
    "2nthrt": "(r + 1) ** (1 / x) - r ** (1 / x)",
    "2sin": "sin(x + h) - sin(x)",
    "2cos": "cos(x + h) - cos(x)",
    "2tan": "tan(x + h) - tan(x)",
    "tanhf": "(1 - cos(x)) / sin(x)",
    "2atan": "atan(x + 1) - atan(x)",
    "sintan": "(x - sin(x)) / (x - tan(x))",
}

# Others of the same kinds.
KINDRED = {
    "fourth_root": "(r + 3) ** (1 / 4) - r ** (1 / 4)",
    "root_gap": "sqrt(x**2 + x + 1) - x",
    "two_roots": "sqrt(r + k) - sqrt(r)",
    "lorentz": "1 / sqrt(1 - x**2) - 1",
    "second_root": "sqrt(r + 2) - 2 * sqrt(r + 1) + sqrt(r)",
    "inverse_squares": "1 / r**2 - 1 / (r + k) ** 2",
    "shares": "x / (x + 1) - (x - 1) / x",
    "cube_step": "(x + h) ** 3 - x**3",
    "exp_step": "(exp(x + h) - exp(x)) / h",
    "tanh_step": "tanh(x + h) - tanh(x)",
    "cosh_step": "cosh(x + h) - cosh(x)",
    "asinh_step": "asinh(x + 1) - asinh(x)",
    "softplus_step": "log(1 + exp(x + h)) - log(1 + exp(x))",
    "log_mean": "(r - k) / (log(r) - log(k))",
    "langevin": "1 / tanh(x) - 1 / x",
    "sinh_rest": "(sinh(x) - x) / x**3",
    "log_cos": "log(cos(x))",
    "log_sinhc": "log(sinh(x) / x)",
    "bennett": "(1 + x) * log(1 + x) - x",
    "planck": "r**3 / (exp(r) - 1)",
    "bernoulli_mean": "1 / (1 - exp(-x)) - 1 / x",
    "atan_rest": "x - atan(x)",
    "compound": "(1 + 1 / r) ** r - E",
    "annuity": "(1 - (1 + r) ** -k) / r",
    "binomial_rest": "(1 + r) ** a - 1 - a * r",
    "hyperbolic_ratio": "sinh(x) / (cosh(x) + 1)",
    "atan_tail": "pi / 2 - atan(x)",
    "digamma_gap": "log(r) - digamma(r)",
    "erf_rest": "erf(x) - 2 * x / sqrt(pi)",
    "saturating": "x**2 / (1 + x**2)",
}

# Losses and likelihoods. Their slopes count too.
LOSSES = {
    "pseudo_huber": "r**2 * (sqrt(1 + (x / r) ** 2) - 1)",
    "squareplus": "(x + sqrt(x**2 + 4)) / 2",
    "k3": "exp(a - b) - 1 - (a - b)",
    "sinc": "sin(x) / x",
    "cauchy": "log(1 / 2 + atan(x) / pi)",
    "box_cox": "(r**a - 1) / a",
    "fisher": "log((1 + x) / (1 - x)) / 2",
    "log_tail": "log(erfc(x))",
    "squash": "log(1 - tanh(x) ** 2)",
    "arcosh": "log(r + sqrt(r**2 - 1))",
    "expanded": "(a**2 - 2 * a * b + b**2) / (2 * r**2)",
    "poisson": "n * log(r) - r - loggamma(n + 1)",
    "poisson_link": "n * x - exp(x) - loggamma(n + 1)",
    "negative_binomial": (
        "loggamma(n + k) - loggamma(k) - loggamma(n + 1)"
        " + k * log(k / (k + r)) + n * log(r / (k + r))"
    ),
    "student": (
        "loggamma((k + 1) / 2) - loggamma(k / 2) - log(pi * k) / 2"
        " - (k + 1) / 2 * log(1 + x**2 / k)"
    ),
}
