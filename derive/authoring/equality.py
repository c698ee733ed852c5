"""Refuses `==` and `!=` between symbols inside a formula.

Python decides them at once, by how the sides are spelt. A mask such as `group == group[j]` would
be 0 for every pair, and another loss than the author's would be verified.
"""

import ast
import operator
from collections import defaultdict
from collections.abc import Iterator
from numbers import Real
from typing import Any

import sympy as sp
from sympy.logic.boolalg import BooleanAtom

from derive.authoring.as_typed import keeping_conditions
from derive.core.errors import DerivationError

_TAKE_CONDITIONS = ("Piecewise", "And", "Or", "Not", "Xor", "ITE")
_REDUCTIONS = ("sum", "mean", "product", "max")
_COMPARISONS = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}


def comparisons_in_formulas(tree: ast.AST) -> set[ast.Compare]:
    """Those that reach arithmetic or a condition of SymPy's, directly or through variables.

    One that steers the program, as in `if` or `assert`, means what Python makes of it.
    """
    assigned = defaultdict(list)
    waiting: list[ast.AST] = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    if isinstance(target, ast.Name):
                        assigned[target.id].append(value)
            case ast.BinOp(left, _, right):
                waiting += [left, right]
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), args, keywords):
                waiting += args if name in _TAKE_CONDITIONS else []
                is_reduction = name in _REDUCTIONS
                waiting += (k.value for k in keywords if is_reduction and k.arg == "where")
    found = set()
    while waiting:
        match waiting.pop():
            case ast.Compare(_, [sign]) as comparison if type(sign).__name__ in _COMPARISONS:
                found.add(comparison)
            case ast.Name(name):
                waiting += assigned.pop(name, [])
            case other:
                waiting += _carried(other)
    return found


def _carried(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of `node` whose values become its own."""
    match node:
        case ast.Tuple(parts) | ast.List(parts) | ast.BoolOp(_, parts):
            yield from parts
        case ast.Starred(part) | ast.UnaryOp(_, part) | ast.ListComp(part) | ast.GeneratorExp(part):
            yield part
        case ast.IfExp(_, body, otherwise):
            yield from (body, otherwise)


def compared(left: Any, right: Any, sign: str) -> Any:
    """What a comparison in a formula comes to. `sign` is the name of Python's node for it."""
    compare = _COMPARISONS[sign]
    if compare in (operator.eq, operator.ne):
        _need_no_symbol(left, right, compare is operator.eq)
    elif isinstance(compare(left, right), BooleanAtom):
        return keeping_conditions(sp.Rel.ValidRelationOperator[compare.__name__], left, right)
    return compare(left, right)


def _need_no_symbol(left: Any, right: Any, is_equality: bool) -> None:
    """The answer may not depend on what a symbol stands for."""
    sides = [x.__position__() if hasattr(x, "__position__") else x for x in (left, right)]
    if (
        all(isinstance(side, sp.Expr | Real) for side in sides)
        and any(getattr(side, "free_symbols", None) for side in sides)
        and sp.Eq(*sides) is not sp.sympify(left == right)
    ):
        sign, instead = ("==", "Eq(a, b)") if is_equality else ("!=", "Ne(a, b)")
        raise DerivationError(
            f"Python takes this {sign} for {not is_equality}, whatever the symbols' values; "
            f"use {instead} as a condition of Piecewise or where=, or delta(a, b) for indices"
        )
