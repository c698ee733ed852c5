"""The normal probability of a band, to a relative error even in the tails."""

from typing import Any

from derive.codegen.runtime.numpy.kernels import _Phi
from derive.codegen.runtime.numpy.primitives import _floats, _where, _xp
from derive.codegen.runtime.shared.kernels import _gauss
from derive.codegen.runtime.special.normal import _phi

# Panel edges around each feature of the integrand, in units of that feature's width.
_RUNGS = (-45, -32, -21, -13, -9, -6, -4, -2, 0, 2, 4, 6, 9, 13, 21, 32, 45)
_PANEL_NODES = 12


def _bivariate(a: Any, b: Any, start: Any, end: Any) -> Any:
    """The integral of Phi(a + b u) phi(u) from start to end.

    Closed forms in Owen's T cancel in the tails. This sums positive terms, on Gauss-Legendre
    panels that close in on the joint peak, on the step of Phi and on the mass of phi.
    """
    a, b, start, end, rungs = map(_floats, (a, b, start, end, _RUNGS))
    low, high = (_xp.clip(pick(start, end), -40, 40) for pick in (_xp.minimum, _xp.maximum))
    c = _xp.hypot(_floats(1), b)
    step = _where(b == 0, 0.0, -a / b)
    edges = [_xp.stack([low, high])]
    for centre, width in ((-(a / c) * (b / c), 1 / c), (step, 1 / c), (_floats(0), 1.0)):
        inside = _xp.clip(centre, low, high)
        edges.append(inside + rungs * width / (1 + abs(inside - centre) / width))
    beyond = _xp.clip(step, low, high)
    edges.append(beyond + rungs / (1 + abs(beyond)))
    cuts = _xp.clip(_xp.concatenate(edges), low, high)
    cuts = cuts[_xp.argsort(cuts)]
    widths = cuts[1:] - cuts[:-1]

    def integrand(u: Any, left: Any, width: Any) -> Any:
        return _Phi(a + b * (left + u * width)) * _phi(left + u * width)

    panels = _gauss(integrand, _PANEL_NODES, cuts[:-1], widths)
    return _where(start > end, -1.0, 1.0) * (widths * panels).sum()
