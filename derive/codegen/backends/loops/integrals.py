"""Prints an integral as a function for one node, and a call of its routine for each entry."""

from derive.codegen import ir
from derive.codegen.backends.loops.formulas import FormulaPrinter
from derive.codegen.backends.loops.scope import Scope, indented
from derive.codegen.python.writer import call, tuple_of

INTEGRAND = "_integrand"  # in the name of each such function


def integrand_parts(step: ir.Integrate, scope: Scope) -> tuple[list[str], list[str]]:
    """The function's parameters and its body."""
    formula = FormulaPrinter(scope.word)
    body = [f"{scope.word(inner.target)} = {formula.real(inner.formula)}" for inner in step.body]
    results = ", ".join(call("np.float64", scope.word(value)) for value in step.results)
    return list(map(scope.word, step.parameters)), [*body, f"return {results}"]


def call_lines(step: ir.Integrate, scope: Scope, integrand: str) -> list[str]:
    """The outputs have their room."""
    places = {axis: scope.letter(axis) for axis in ir.in_order(step.indices)}
    formula, found = FormulaPrinter(lambda var: scope.read(var, places)), scope.own("found")
    groups = (tuple_of(list(map(formula.real, x))) for x in (step.arguments, step.ends, step.marks))
    lines = [f"{found} = {call(step.routine, integrand, *groups)}"]
    lines += (f"{scope.stores[x].entry(places)} = {found}[{k}]" for k, x in enumerate(step.outputs))
    for axis in reversed(places):
        lines = [f"for {places[axis]} in range({scope.length(axis)}):", *indented(lines)]
    return lines
