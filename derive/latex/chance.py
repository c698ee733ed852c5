"""Prints laws, and what averages over them, in the usual notation."""

import re
from collections.abc import Iterator
from typing import Any

from sympy import Expr

from derive.core import chance
from derive.core.graph import Graph
from derive.distributions import Law, VectorLaw
from derive.latex.algebra import LATEX
from derive.latex.breaking import plain
from derive.latex.fences import bracketed, is_tall
from derive.printing.laws import call_of, drawn, shown_parameters, undeclared, variables_in
from derive.printing.working.lines import enumeration

# By the name of the call: the operator, its brackets, and what stands between two arguments.
_OPERATORS = {
    "expectation": (r"\mathbb{E}", "[]", ""),
    "variance": (r"\operatorname{Var}", "[]", ""),
    "covariance": (r"\operatorname{Cov}", "[]", ", "),
    "probability": (r"\mathbb{P}", "()", ""),
    "entropy": (r"\mathrm{H}", "[]", ""),
    "kl": (r"\mathrm{KL}", "()", r" \,\|\, "),
}


def _applied(name: str, inside: str, pair: str) -> str:
    return name + r"\!" * is_tall(inside) + bracketed(inside, pair)


@LATEX.rule(Law)
def _law_by_name(printer: Any, law: Law) -> str:
    name = law.tex or rf"\operatorname{{{type(law).__name__}}}"
    return _applied(name, ", ".join(plain(printer(x)) for x in shown_parameters(law)), "()")


@LATEX.rule(chance.StandIn)
def _what_it_stands_for(printer: Any, var: chance.StandIn) -> str:
    return printer.symbol(var) if var.entry is None else printer(var.entry)


@LATEX.rule(*chance.AVERAGES)
def _average(printer: Any, node: chance.Statistic) -> str:
    call, parts = call_of(node)
    name, pair, between = _OPERATORS[call]
    texts = map(printer._relation if call == "probability" else printer, parts)
    laws = (rf"{_name(printer, var, law)} \sim {printer(law)}" for var, law in undeclared(node))
    below = re.sub(r"\\(left|right|!)", "", r",\ ".join(laws))
    return _applied(name + (below and f"_{{{below}}}"), between.join(texts), pair)


def _name(printer: Any, var: Expr, law: Law) -> str:
    return plain(printer(drawn(var, law)))


def law_clauses(printer: Any, whole: Expr, graph: Graph) -> Iterator[str]:
    """What can follow "where": the law of each random variable, and that they are independent."""
    alone = []
    for var in variables_in(whole):
        name = _name(printer, var, var.law)
        parents = [_name(printer, x, x.law) for x in chance.random_in(var.law, graph)]
        given = rf" \mid {', '.join(parents)}" if parents else ""
        stack = var.dimensions[: -1 if isinstance(var.law, VectorLaw) else None]
        each = enumeration([f"${printer(axis.position)}$" for axis in stack] or [""])
        yield rf"${name}{given} \sim {printer(var.law)}$" + (
            each and f" independently for each {each}"
        )
        alone += [] if parents else [f"${name}$"]
    if alone[1:]:
        yield f"{enumeration(alone)} are independent"
