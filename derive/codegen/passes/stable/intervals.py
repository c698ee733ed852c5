"""The mass between two neighbouring cut points, as in a cumulative-link model.

Its ends come as case distinctions, since the first and the last level lack one. The cut points may
be running sums, whose difference is then one term.
"""

import itertools

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.order import INEQUALITIES, gap_of
from derive.codegen.passes.stable.terms import is_positive
from derive.core.conditions import is_selection, parts
from derive.core.graph import Graph
from derive.core.nodes import Mean, Read
from derive.core.symbols import Quantity
from derive.functions import record_of


def log_by_cases(mass: Expr) -> Expr | None:
    """The logarithm of each case, in which a curve meets the one that it nearly cancels."""
    curves = (record_of(call) for call in mass.atoms(sp.Function))
    if not mass.is_Add or len(mass.args) != 2 or not any(x and x.log_difference for x in curves):
        return None
    for term in sp.ordered(mass.args):
        weight, cases = term.as_coeff_Mul()
        cases = _lifted(cases)
        if isinstance(cases, sp.Piecewise) and is_selection(cases.args[0].cond):
            rows = [(mass - term + weight * value, test) for value, test in cases.args]
            if any(x.could_extract_minus_sign() for x in mass.args):
                return sp.Piecewise(*((_log(value), test) for value, test in rows))
    return None


def _lifted(call: Expr) -> Expr:
    """A curve at a cut point that is infinite beyond the ends."""
    record = record_of(call)
    if record is None or not record.log_difference or not call.has(sp.oo, -sp.oo):
        return call
    return sp.piecewise_fold(call)


def _log(mass: Expr) -> Expr:
    """Two cases that exclude each other may leave no mass."""
    return -sp.oo if is_positive(-mass, True) else sp.log(_with_one_step(mass))


def _with_one_step(mass: Expr) -> Expr:
    """A running sum as the one before it and its last term, if both occur."""
    graph = Graph()
    named = (x for x in mass.atoms(Read) if isinstance(x.args[0], Quantity))
    opened = mass.xreplace({x: moved(x.args[0].definition, x.moves, graph) for x in named})
    for long, short in itertools.permutations(sp.ordered(opened.atoms(Mean)), 2):
        (term, up_to), (same, before) = parts(long.body), parts(short.body)
        are_bounds = isinstance(up_to, INEQUALITIES) and isinstance(before, INEQUALITIES)
        if are_bounds and term == same and long.args[1] == short.args[1]:
            axis, room = long.range.axis, gap_of(up_to)
            last = room + axis.position
            if room - gap_of(before) == S.One and not last.has(axis.position):
                step = moved(term, {axis: last}, graph) / long.size
                return opened.xreplace({long: short + step})
    return mass
