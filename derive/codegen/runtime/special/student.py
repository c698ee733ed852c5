"""Student's t distribution with `n` degrees of freedom, from the tails of a beta distribution."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _where, _xp
from derive.codegen.runtime.special.elementary import _log1mexp
from derive.codegen.runtime.special.incomplete import _log_tail, _tail_quantile


def _log_student_cdf(n: Any, t: Any) -> Any:
    logit = _xp.log(_floats(n)) - 2 * _xp.log(abs(_floats(t)))
    beyond = _log_tail(logit, -1, _floats(n) / 2, 0.5) - math.log(2)
    return _where(t > 0, _log1mexp(beyond), beyond)


def _student_cdf(n: Any, t: Any) -> Any:
    return _xp.exp(_log_student_cdf(n, t))


def _student_quantile(n: Any, p: Any) -> Any:
    logit = _tail_quantile(2 * _xp.minimum(_floats(p), 1 - _floats(p)), -1, _floats(n) / 2, 0.5)
    return _where(p < 0.5, -1.0, 1.0) * _xp.exp((_xp.log(_floats(n)) - logit) / 2)
