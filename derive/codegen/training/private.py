"""The private exports of a PyTorch or JAX module: derivatives that no export gives, and terms.

Each comes as a record of its own, so it is worked out, lowered and checked like any other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import sympy as sp
from sympy import Expr

from derive.calculus.worksheet import Worksheet
from derive.codegen.ir import Program, ResultShape
from derive.codegen.training import rules
from derive.codegen.training.samples import SampleDependence, batches
from derive.core.entries import Export
from derive.core.exports import AND_GRAD, gradient_inputs
from derive.core.indices import Axis
from derive.core.nodes import Read, Slope
from derive.core.record import Record
from derive.core.symbols import Array, Column, Quantity, Vector
from derive.core.variable import Var


@dataclass(frozen=True)
class Private:
    """A record with one export. Unless the author's `wrt` asks for it, a build can do without."""

    record: Record
    is_required: bool

    @property
    def export(self) -> Export:
        (export,) = self.record.exports.values()
        return export


def terms_name(export: Export) -> str:
    return f"_{export.name}_terms"


def private_exports(sheet: Worksheet, programs: Sequence[Program]) -> list[Private]:
    planner = _Planner(sheet)
    for program in programs:
        planner.serve(program.export, ResultShape.ELEMENTWISE in program.shapes)
    return planner.privates


class _Planner:
    def __init__(self, sheet: Worksheet) -> None:
        self.record, self.samples = sheet.derivation, SampleDependence(sheet)
        self.exports = list(self.record.exports.values())
        self.privates: list[Private] = []
        self._named: dict[Expr, Quantity] = {}

    def serve(self, export: Export, elementwise: bool) -> None:
        if export.constant:
            return
        known = {(r.result, r.argument) for r in rules.rules(export, self.exports, self.samples)}
        for k, result in enumerate(export.results):
            wanted = dict(self._wanted(export, k, elementwise))
            missing = {var: asked for var, asked in wanted.items() if (k, var) not in known}
            factors = {var for var in missing if rules.has_factor(result, var, self.samples)}
            self._derive(export, result, missing, factors)
            if (formula := self._terms(export)) is not None:
                terms = self._quantity("terms", formula, export)
                own = self._add(export, terms_name(export), (terms,), False)
                # Each term sees one sample, so only arrays that all samples share need products.
                factors = {var for var in wanted if not var.axes or var.axes >= terms.axes}
                self._derive(own, terms, dict.fromkeys(wanted, False), factors)

    def _wanted(self, export: Export, k: int, elementwise: bool) -> Iterator[tuple[Var, bool]]:
        """Each argument that a result is to be differentiable in, and whether `wrt` says so."""
        result = export.results[k]
        for slope in (
            x.definition for other in self.record.exports.values() for x in other.results
        ):
            if isinstance(slope, Slope) and slope.args[0] == result:
                var = slope.args[1].args[0] if isinstance(slope.args[1], Read) else slope.args[1]
                if var in rules.inputs(export):
                    yield var, False
        if k and gradient_inputs(export):
            return
        yield from ((var, True) for var in export.wrt)
        if not export.wrt and not isinstance(result.definition, Slope):
            arrays = [var for var in export.arguments if (var.axes or elementwise) and _moves(var)]
            is_loss = export.name.endswith("_loss")
            lacks_twin = is_loss and export.name + AND_GRAD not in self.record.exports
            if arrays and (result.axes or elementwise or lacks_twin):
                yield arrays[0], False

    def _terms(self, export: Export) -> Expr | None:
        (loss, *others), axes = export.results, batches(export)
        if not export.name.endswith("_loss") or others or loss.axes or len(axes) != 1:
            return None
        if any(var.name == "reduction" for var in rules.inputs(export)):
            return None
        terms = self.samples.terms(loss, axes[0])
        return terms if terms is not None and self.record.graph.axes(terms) == {*axes} else None

    def _derive(
        self, export: Export, result: Quantity, wanted: dict[Var, bool], factors: set[Var]
    ) -> None:
        stem = f"_{export.name.lstrip('_')}" + f"_{result.name}" * (len(export.results) > 1)
        for required in (True, False):
            slopes = [
                self._quantity(f"grad_{var.name}", Slope(result, var), export, var, result)
                for var in wanted
                if var in factors and wanted[var] == required
            ]
            if slopes:
                first = (result,) * (len(export.results) == 1)
                self._add(export, f"{stem}_slopes", (*first, *slopes), required)
        for var in (var for var in wanted if var not in factors):
            tangent = self._vector(var)
            push = self._quantity("change", Slope(result, var, tangent), export, result)
            self._add(export, f"{stem}_push_{var.name}", (push,), wanted[var], tangent)
            if not rules.is_gradient(result, var, self.samples):
                weights = self._vector(
                    result if result.axes != var.axes else var, result.dimensions
                )
                pull = self._quantity("grad", rules.pulled(result, var, weights), export, var)
                self._add(export, f"{stem}_pull_{var.name}", (pull,), wanted[var], weights)

    def _quantity(self, name: str, definition: Expr, export: Export, *like: Var) -> Quantity:
        """Its dimensions are in the order of those of the first in `like` that has the same."""
        if definition not in self._named:
            quantity = self._named[definition] = Quantity(name)
            quantity.owner, quantity.where, quantity.shown = self.record.owner, export.where, False
            quantity.definition, quantity.axes = definition, self.record.graph.axes(definition)
            quantity.order = next((x.order for x in like if x.axes == quantity.axes), ())
        return self._named[definition]

    def _vector(self, like: Var, order: tuple[Axis, ...] = ()) -> Var:
        """A new input with the same axes."""
        first = like.dimensions[0]
        is_column = len(like.axes) == 1 and first.of_samples and first.base is first
        vector = (Vector if isinstance(like, Vector) else Column if is_column else Array)("_along")
        vector.owner, vector.axes, vector.order = self.record.owner, like.axes, order or like.order
        if is_column:
            vector.range = first.whole
        return vector

    def _add(
        self, of: Export, name: str, results: tuple[Quantity, ...], required: bool, *vector: Var
    ) -> Export:
        while any(other.name == name for other in self.exports):
            name += "_"
        title = of.note if of.name.startswith("_") else of.name
        arguments = (*of.arguments, *vector)
        export = replace(of, name=name, arguments=arguments, results=results, note=title, wrt=())
        self.exports.append(export)
        self.privates.append(Private(self._record(export, title), required))
        return export

    def _record(self, export: Export, title: str) -> Record:
        """Only quantities can matter to it, and only those up to the last that it mentions."""
        record = self.record
        needed = [
            item for item in (*export.results, *export.requires) if isinstance(item, Quantity)
        ]
        reach = record.graph.reach(sp.Tuple(*needed))
        named = [x for x in record.equations if isinstance(x, Quantity)]
        last = max((k for k, quantity in enumerate(named) if quantity in reach), default=-1)
        own = [quantity for quantity in self._named.values() if quantity in reach]
        examples = [x for x in record.examples if x[0] in record.exports[title].results]
        return replace(
            record,
            inputs=tuple(dict.fromkeys((*record.inputs, *export.arguments))),
            entries=(*named[: last + 1], *own),
            exports=MappingProxyType({export.name: export}),
            examples=tuple((export.results[0], values) for _, values in examples),
        )


def _moves(var: Var) -> bool:
    """Rows of features are fixed data."""
    return rules.is_real(var) and not (isinstance(var, Vector) and var.range)
