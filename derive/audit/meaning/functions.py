"""The functions that a document need not define, as the engine's own, by how they are written."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.functions import PUBLIC, Phi, incomplete, phi, sigmoid

Rule = Callable[..., Expr]

_SYMPYS = "sqrt cot sec csc coth sech csch digamma trigamma factorial"
NAMED: dict[str, Rule] = {
    **{name: getattr(sp, name) for name in _SYMPYS.split()},
    **{f"arc{name}": getattr(sp, f"a{name}") for name in ("sin", "cos", "tan")},
    **{f"arc{name}": getattr(sp, f"a{name}") for name in ("sinh", "cosh", "tanh")},
    **{name: head for head, own in PUBLIC.items() for name in (head.__name__, *own.spellings)},
    "abs": sp.Abs,
    "binom": sp.binomial,
    "ceil": sp.ceiling,
    "logit": lambda p: sp.log(p / (1 - p)),
    "relu": lambda x: sp.Max(x, 0),
    "root": lambda x, n: x ** (1 / n),
    "softplus": lambda x: sp.log(1 + sp.exp(x)),
}
NAMED |= {
    f"{name}^{{-1}}": own.inverse
    for head, own in PUBLIC.items()
    if own.inverse and head not in (sp.exp, sp.log)  # their ^{-1} may be a reciprocal
    for name in (head.__name__, *own.spellings)
}


def _normal(x: Expr, mean: Expr, variance: Expr) -> Expr:
    return phi((x - mean) / sp.sqrt(variance)) / sp.sqrt(variance)


# By the letter, the number of its arguments, and of its subscripts, which come last.
LETTERS: dict[tuple[str, int, int], tuple[Rule, str]] = {
    (r"\sigma", 1, 0): (sigmoid, "the logistic function"),
    (r"\Phi", 1, 0): (Phi, "the normal distribution function"),
    (r"\Phi^{-1}", 1, 0): (NAMED["Phi_inv"], "the normal quantile"),
    (r"\varphi", 1, 0): (phi, "the normal density"),
    (r"\phi", 1, 0): (phi, "the normal density"),
    (r"\mathcal{N}", 3, 0): (_normal, "the normal density"),
    (r"\Gamma", 1, 0): (sp.gamma, "the gamma function"),
    (r"\psi", 1, 0): (sp.digamma, "the digamma function"),
    (r"\Psi", 1, 0): (sp.digamma, "the digamma function"),
    (r"\gamma", 2, 0): (sp.lowergamma, "the lower incomplete gamma function"),
    (r"\Gamma", 2, 0): (sp.uppergamma, "the upper incomplete gamma function"),
    ("B", 2, 0): (sp.beta, "the beta function"),
    ("B", 3, 0): (lambda x, a, b: sp.betainc(a, b, 0, x), "the incomplete beta function"),
    ("B", 2, 1): (lambda a, b, x: sp.betainc(a, b, 0, x), "the incomplete beta function"),
    ("B", 2, 2): (sp.betainc, "the incomplete beta function"),
    ("I", 2, 1): (incomplete.beta_cdf, "the regularised incomplete beta function"),
    ("I", 2, 2): (sp.betainc_regularized, "the regularised incomplete beta function"),
    ("I^{-1}", 2, 1): (incomplete.betaincinv, "the beta quantile"),
}
