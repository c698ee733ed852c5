"""Forty more claims, written after the prover and in the same symbols."""

from sympy import (
    Abs,
    Max,
    Min,
    Piecewise,
    Rational,
    S,
    atan,
    cosh,
    digamma,
    erf,
    exp,
    log,
    pi,
    sinh,
    sqrt,
    tanh,
)

from derive import Phi, partial, phi, sigmoid
from verify.inequalities.textbook import (
    HUBER,
    KL,
    B,
    K,
    a,
    d,
    k,
    logits,
    n,
    p,
    q,
    r,
    s,
    softplus,
    t,
    target,
    u,
    v,
    w,
    x,
    y,
    z,
)

__all__ = ["CLAIMS", "d"]

teacher = d.array("teacher", [B, K])
P, Q = (exp(scores) / K.sum(exp(scores)) for scores in (logits, teacher))


def huber(value):
    return HUBER.xreplace({x: value})


def hinge(value):
    return Max(0, 1 - value)


def curvature(f, of=x):
    return partial(partial(f, of), of)


CLAIMS = {
    "x log x": (r * log(r), ">=", -exp(-1)),
    "exp below a parabola": (exp(-a), "<=", 1 - a + a**2 / 2),
    "Pade bound on the logarithm": (log(1 + a), ">=", 2 * a / (2 + a)),
    "logarithm below a root": (log(r), "<=", 2 * (sqrt(r) - 1)),
    "compound interest": ((1 + 1 / n) ** n, "<", S.Exp1),
    "roots are subadditive": (sqrt(r + t), "<=", sqrt(r) + sqrt(t)),
    "weighted means": (r**p * t ** (1 - p), "<=", p * r + (1 - p) * t),
    "three means": ((r + t + a) ** 3, ">=", 27 * r * t * a),
    "Peter and Paul": (x * k, "<=", x**2 / (2 * r) + r * k**2 / 2),
    "Nesbitt": (r / (t + a) + t / (r + a) + a / (r + t), ">=", Rational(3, 2)),
    "Fenchel for the exponential": (x * r, "<=", exp(x) + r * log(r) - r),
    "log cosh from above": (log(cosh(x)), "<=", x**2 / 2),
    "log cosh from below": (log(cosh(x)), ">=", Abs(x) - log(2)),
    "sinh": (sinh(a), ">=", a),
    "arctangent": (atan(a), ">=", a - a**3 / 3),
    "sigmoid is Lipschitz": (Abs(sigmoid(x) - sigmoid(k)), "<=", Abs(x - k) / 4),
    "ReLU is Lipschitz": (Abs(Max(x, 0) - Max(k, 0)), "<=", Abs(x - k)),
    "tanh is monotone": ((tanh(x) - tanh(k)) * (x - k), ">=", 0),
    "SiLU is bounded below": (x * sigmoid(x), ">", Rational(-28, 100)),
    "GELU is below ReLU": (x * Phi(x), "<=", Max(x, 0)),
    "probit and logit": (Abs(Phi(x) - sigmoid(Rational(1702, 1000) * x)), "<", Rational(1, 100)),
    "Mills from below": (1 - Phi(r), ">", r * phi(r) / (1 + r**2)),
    "erf": (erf(a), "<=", 2 * a / sqrt(pi)),
    "probit loss is convex": (curvature(-log(Phi(x))), ">", 0),
    "pseudo-Huber is convex": (curvature(r**2 * (sqrt(1 + (x / r) ** 2) - 1)), ">", 0),
    "hinge is convex": (hinge(p * x + (1 - p) * k), "<=", p * hinge(x) + (1 - p) * hinge(k)),
    "Huber is convex": (huber((x + k) / 2), "<=", (huber(x) + huber(k)) / 2),
    "pinball": (B.mean(Max(p * (s - u), (p - 1) * (s - u))), ">=", 0),
    "clipping": (Min(Max(x, -r), r), "=", Piecewise((x, Abs(x) <= r), (r * x / Abs(x), True))),
    "CRPS": (z * (2 * Phi(z) - 1) + 2 * phi(z), ">", 1 / sqrt(pi)),
    "chi-square above KL": (KL, "<=", (p - q) ** 2 / (q * (1 - q))),
    "Itakura-Saito": (B.mean(w / v - log(w / v) - 1), ">=", 0),
    "digamma": (digamma(r), "<", log(r)),
    "Gibbs": (K.sum(P * log(P / Q)), ">=", 0),
    "entropy": (-K.sum(P * log(P)), "<=", log(K.size)),
    "log-sum-exp from above": (log(K.sum(exp(logits))), "<=", K.max(logits) + log(K.size)),
    "softmax loss is convex": (
        curvature(B.mean(log(K.sum(exp(logits))) - logits[target]), logits),
        ">=",
        0,
    ),
    "mean error below its root mean square": (B.mean(Abs(s - u)), "<=", sqrt(B.mean((s - u) ** 2))),
    "the mean is the best constant": (B.mean((s - B.mean(s)) ** 2), "<=", B.mean((s - k) ** 2)),
    "Jensen for the logistic loss": (B.mean(softplus(-y * s)), ">=", softplus(-B.mean(y * s))),
}
