"""The beta function."""

import sympy as sp
from sympy import gamma

from derive.functions.record import CONVEX, FALLING, POSITIVE, register

register(
    sp.beta,
    domain=(POSITIVE, POSITIVE),
    range=POSITIVE,
    slope=FALLING,
    curvature=CONVEX,
    expansion=lambda a, b: gamma(a) * gamma(b) / gamma(a + b),
    tex=r"\mathrm{B}",
    spellings=(r"\mathrm{B}", "Beta"),
    grows=True,
)
