"""Whether a function may keep float32 arrays in float32: it may, if nothing can cancel or overflow.

A difference is let through if all terms but one are in proportion to inputs of their own. Its
rounding error is then what rounding those inputs would cause. Single numbers are float64 in any
case. What this file does not know is widened, and the build checks what it lets through.
"""

from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.codegen.passes.primitives import FinitePeak, Intermediate, OnItsAxis, Weighted
from derive.codegen.passes.tidy import gate_of
from derive.core import nodes
from derive.core.symbols import Choice, Labels
from derive.core.variable import Var
from derive.functions import record_of

# The functions that keep their argument's relative accuracy, or nearly. Each has this sign.
_SAME = 2  # as its argument
_SIGNS = {
    **dict.fromkeys(("exp", "abs", "_sigmoid", "_sigmoid_slope", "_log_cosh"), 1),
    **dict.fromkeys(("_log_sigmoid", "_log_sigmoid_slope"), -1),
    **dict.fromkeys(("sign", "tanh", "atan", "asinh", "expm1"), _SAME),
}
_BOUNDED = ("exp", "expm1", "_sigmoid", "_sigmoid_slope", "sign", "tanh", "atan")
# Beyond this power, an input of 1e9 leaves float32's range.
_HIGHEST_POWER = 4


class _Facts(NamedTuple):
    sign: int = 0  # 0 if it is not known
    inputs: frozenset[Var] = frozenset()  # the float32 arrays that it depends on
    handles: frozenset[frozenset[Var]] = frozenset()  # it is in proportion to each of these sets
    at_least_one: bool = False
    bounded: bool = False  # whatever its inputs are
    huge: bool = False  # padding makes it overflow, so no weight of 0 may multiply it


class _NeedsFloat64Error(Exception):
    pass


def float32_part(program: ir.Program) -> str:
    """What may be float32: nothing, the "arrays", or "all" if single numbers are only scaled."""
    analysis = _Analysis(program)
    try:
        for step in ir.walk(program.steps):
            analysis.take(step)
    except _NeedsFloat64Error:
        return ""
    return "" if not analysis.arrays else "all" if analysis.has_plain_numbers else "arrays"


class _Analysis:
    def __init__(self, program: ir.Program) -> None:
        elementwise = ir.ResultShape.ELEMENTWISE in program.shapes
        arguments = (x for x in program.export.arguments if x.axes or elementwise)
        self.arrays = [x for x in arguments if not isinstance(x, Labels | Choice)]
        self.known = {
            x: _Facts(_sign(x), frozenset({x}), frozenset({frozenset({x})})) for x in self.arrays
        }
        self.has_plain_numbers = True
        self.below: dict[Expr, set[Expr]] = {}  # for a maximum, what cannot exceed it

    def take(self, step: ir.Operation) -> None:
        is_narrow = any(x in self.known for x in step.operands)
        if isinstance(step, ir.Loop | ir.Members | ir.Count):
            return
        if isinstance(step, ir.Routine | ir.Scan | ir.Integrate):
            raise _NeedsFloat64Error
        if isinstance(step, ir.Moments | ir.Polynomials):
            self.has_plain_numbers = False
            return  # moments are as good as those of inputs that were rounded once more
        if not is_narrow and not any(map(ir.is_batch, step.indices)):
            self._take_numbers(*step.formulas_read)
            return
        (target,) = step.targets
        self.known[target] = self._result(step)

    def _take_numbers(self, *formulas: Expr) -> None:
        self.has_plain_numbers &= not any(x.has(sp.Add, sp.Function) for x in formulas)

    def _result(self, step: ir.Operation) -> _Facts:
        if isinstance(step, ir.Map) and isinstance(step.formula, FinitePeak):
            self.below[step.target] = self.below.get(step.formula.args[0], set())
        if isinstance(step, ir.Map | ir.Require):
            return self._facts(step.formula)
        if isinstance(step, ir.Gather | ir.Rename | ir.Merge | ir.Unmerge):
            for entries in self.below.values():
                entries |= {step.target} if step.source in entries else set()
            return self._facts(step.source)
        if isinstance(step, ir.Others):
            return _Facts(1, self._facts(step.weights).inputs)
        if isinstance(step, ir.Overwrite):
            return _either([self._facts(step.formula), self._facts(step.entry)])
        if not isinstance(step, ir.Reduce):
            raise _NeedsFloat64Error
        terms = self._facts(step.formula)
        if step.how is ir.How.MAX:
            self.below[step.target] = {step.formula}
            return terms
        if not (terms.sign or terms.handles or ir.is_batch(step.axis)):
            raise _NeedsFloat64Error
        is_count = terms.at_least_one and not terms.inputs and step.how is ir.How.SUM
        return _Facts(terms.sign, terms.inputs, at_least_one=is_count, huge=terms.huge)

    def _facts(self, expr: Expr) -> _Facts:
        if expr in self.known:
            return self.known[expr]
        is_mask = isinstance(expr, ir.Above) and expr.args[1] == -sp.oo
        if is_mask or isinstance(expr, nodes.Iverson | nodes.Delta | OnItsAxis):
            return _Facts(1)
        if gate := gate_of(expr):  # an exact 0 is no underflow
            test, term = self._facts(gate[1]), self._facts(gate[0])
            return term._replace(inputs=term.inputs | test.inputs)
        if not isinstance(expr, sp.Expr | sp.Tuple | sp.logic.boolalg.Boolean):
            return _Facts()  # a comment, or a function that only an unknown node calls
        if isinstance(expr, Var) or not expr.atoms(Var) & self.known.keys():
            if expr.has(sp.Add) and any(map(ir.is_batch, ir.axes_of(expr))):
                raise _NeedsFloat64Error  # labels are float32 too, and may cancel
            self._take_numbers(expr)
            return _Facts(_sign(expr), at_least_one=bool(expr.is_number and expr >= 1))
        parts = [self._facts(arg) for arg in expr.args]
        if isinstance(expr, Intermediate | FinitePeak):
            return parts[0]
        if expr.is_Add:
            return self._below_peak(expr, parts) or _sum(parts)
        if expr.is_Mul or isinstance(expr, Weighted):
            weights = expr.has(nodes.Iverson, nodes.Delta) or sum(bool(x.inputs) for x in parts) > 1
            if weights and any(part.huge for part in parts):
                raise _NeedsFloat64Error
            return _product(parts)
        if isinstance(expr, sp.Piecewise | sp.Tuple | nodes.Cases):
            return _either(parts)
        if any(part.huge for part in parts):
            raise _NeedsFloat64Error
        return _power(expr, parts) if expr.is_Pow else _function(expr, parts)

    def _below_peak(self, expr: Expr, parts: list[_Facts]) -> _Facts | None:
        """An entry less the largest of its row is a difference of two inputs, or exactly 0."""
        for peak, entries in self.below.items():
            if self.known[peak].handles and (sign := (expr + peak in entries) * -1):
                return _Facts(sign, parts[0].inputs | parts[1].inputs)
            if self.known[peak].handles and peak - expr in entries:
                return _Facts(1, parts[0].inputs | parts[1].inputs)
        return None


def _inputs(parts: list[_Facts]) -> frozenset[Var]:
    return frozenset[Var]().union(*(part.inputs for part in parts))


def _own_handles(parts: list[_Facts]) -> list[set[frozenset[Var]]]:
    """For each part, its handles that no other part depends on."""
    others = [_inputs(parts[:k] + parts[k + 1 :]) for k in range(len(parts))]
    return [
        {handle for handle in part.handles if not handle & rest}
        for part, rest in zip(parts, others, strict=True)
    ]


def _either(parts: list[_Facts]) -> _Facts:
    return _Facts(0, _inputs(parts), huge=any(part.huge for part in parts))


def _sum(parts: list[_Facts]) -> _Facts:
    own, signs = _own_handles(parts), {part.sign for part in parts}
    agree = signs in ({1}, {-1})
    if not agree and (sum(not x for x in own) > 1 or sum(part.huge for part in parts) > 1):
        raise _NeedsFloat64Error
    return _Facts(
        signs.pop() if agree else 0,
        _inputs(parts),
        frozenset([_inputs(parts)] * all(own)),  # beside a constant, an input may be rounded away
        agree and any(part.at_least_one for part in parts),
        huge=any(part.huge for part in parts),
    )


def _product(parts: list[_Facts]) -> _Facts:
    huge = any(part.huge for part in parts)
    sign = int(sp.prod(part.sign for part in parts))
    return _Facts(sign, _inputs(parts), frozenset().union(*_own_handles(parts)), huge=huge)


def _power(expr: Expr, parts: list[_Facts]) -> _Facts:
    """A power multiplies its base's error, and a divisor must not have underflowed."""
    base, exponent = parts[0], expr.exp
    if not exponent.is_number or abs(exponent) > _HIGHEST_POWER:
        raise _NeedsFloat64Error
    if exponent < 0 and not base.at_least_one:
        raise _NeedsFloat64Error
    sign, huge = int(bool(base.sign > 0 or exponent.is_even)), bool(exponent > 1)
    return _Facts(sign, base.inputs, base.handles, huge=huge and not base.bounded)


def _function(expr: Expr, parts: list[_Facts]) -> _Facts:
    inputs, first = _inputs(parts), parts[0]
    if isinstance(expr, sp.Max | sp.Min):
        side = 1 if isinstance(expr, sp.Max) else -1
        return _Facts(side if side in {part.sign for part in parts} else 0, inputs)
    if isinstance(expr, sp.Heaviside | sp.logic.boolalg.Boolean):
        return _Facts(0, inputs)
    record = record_of(expr)
    name = record and (record.kernel or record.elementary)
    if name in ("exp", "expm1") and first.sign >= 0:
        raise _NeedsFloat64Error  # a term can overflow where the mean does not
    if name in _SIGNS:
        sign = first.sign if _SIGNS[name] == _SAME else _SIGNS[name]
        handles = first.handles if name == "abs" else frozenset()
        return _Facts(sign, inputs, handles, bounded=name in _BOUNDED)
    if name == "log" and expr.args[0] in inputs:
        return _Facts(0, inputs)
    if name == "log1p" and first.sign > 0:
        return _Facts(1, inputs)
    raise _NeedsFloat64Error


def _sign(expr: Expr) -> int:
    return 1 if expr.is_nonnegative else -1 if expr.is_nonpositive else 0
