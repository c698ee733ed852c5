"""Prints each operation that is not a loop, for NumPy, PyTorch and JAX alike."""

import json
from functools import singledispatchmethod

from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Condition, How, Operation, Subset, axes_of
from derive.codegen.python.arrays import Layout, subscripts
from derive.codegen.python.writer import Writer, call, quoted, tuple_of
from derive.core.indices import Axis
from derive.core.variable import Var


class Statements(Writer):
    @singledispatchmethod
    def _step(self, step: Operation) -> None:
        raise NotImplementedError(type(step).__name__)

    @_step.register
    def _map(self, step: ir.Map) -> None:
        layout = self.arrays.order(step.target.axes)
        text, missing = self._text(step.formula, layout), step.target.axes - axes_of(step.formula)
        if missing - {self.arrays.outer} or (missing and layout[1:]):
            lengths = (
                self.arrays.length(a) if a in missing - {self.arrays.outer} else 1 for a in layout
            )
            text = call("_spread", text, *lengths)
        self._assign(step.target, text)

    @_step.register
    def _members(self, step: ir.Members) -> None:
        if step.conditions:
            conditions = [f'("{y.name}", {y.name}, {value})' for y, value in step.conditions]
            self._assign(step.target, call(self.dialect.members, *conditions))
            return
        parts = step.axis.parts if isinstance(step.axis, ir.MergedAxis) else [step.axis]
        lengths = (self._extent(self.program.extents[axis.base]) for axis in parts)
        everyone = call(self.dialect.everyone, " * ".join(lengths))
        readers = [x for x in ir.walk(self.program.steps) if step.target in x.operands]
        if [type(x) for x in readers if not isinstance(x, ir.Fold)] == [ir.Loop]:
            self._unnamed[step.target] = everyone
        else:
            self._assign(step.target, everyone)

    @_step.register
    def _count(self, step: ir.Count) -> None:
        if step.members is None:
            self.arrays.length(step.axis)
        else:
            self._assign(step.target, f"{self.name(step.members)}.size")

    @_step.register
    def _enumerate(self, step: ir.Enumerate) -> None:
        (axis,) = step.target.axes
        start = [step.start] if step.start else []
        self._assign(step.target, call("_positions", self.arrays.length(axis), *start))

    def _masked(self, step: ir.Fold, text: str, layout: Layout) -> str:
        if not self.dialect.masks or step.members is None or not isinstance(step.axis.base, Subset):
            return text
        return call("_only", text, self.name(step.members), layout.index(step.axis))

    @_step.register
    def _reduce(self, step: ir.Reduce) -> None:
        text, layout = self._own(step.formula)
        along = f"axis={layout.index(step.axis)}"
        if step.how is How.MAX:
            text = call("_largest", text, along)
        elif step.how is How.MEAN and not isinstance(step.axis.base, Subset):
            text = call("_mean", text, along)
        else:
            text = call("_sum", self._masked(step, text, layout), along)
            if step.how is How.MEAN and step.members is not None:
                text += f" / {self.name(step.members)}.size"
        self._assign(step.target, text, tuple(axis for axis in layout if axis is not step.axis))

    def _matrices(self, step: ir.Contract) -> tuple[Expr, Expr] | None:
        """Its factors in the order of the result's axes, if they are plain matrices or vectors."""
        first, second = (axes_of(side) - {step.axis} for side in (step.left, step.right))
        if len(first) > 1 or len(second) > 1 or first & second:
            return None
        in_order = (*first, *second) == self.arrays.order(step.target.axes)
        return (step.left, step.right) if in_order else (step.right, step.left)

    def _laid_out(self, step: ir.Contract, side: Expr, first: bool) -> str:
        """A matrix or vector, with the summed axis first or last."""
        rest = tuple(axes_of(side) - {step.axis})
        layout = (step.axis, *rest) if first else (*rest, step.axis)
        text = self._text(side, layout)
        return text if step.axis is self.arrays.outer else self._masked(step, text, layout)

    def _factors(self, step: ir.Contract) -> tuple[str, str, str]:
        (left, first), (right, second) = self._own(step.left), self._own(step.right)
        if step.axis is not self.arrays.outer:
            right = self._masked(step, right, second)
        return subscripts(first, second, self.arrays.order(step.target.axes)), left, right

    @_step.register
    def _contract(self, step: ir.Contract) -> None:
        if sides := self._matrices(step):
            left, right = (
                self._laid_out(step, sides[0], False),
                self._laid_out(step, sides[1], True),
            )
            self._assign(step.target, call("_dot", left, right))
        else:
            self._assign(step.target, call("_contract", *self._factors(step)))

    @_step.register
    def _rename(self, step: ir.Rename) -> None:
        text, layout = self._own(step.source)
        layout = tuple(dict(step.moves).get(axis, axis) for axis in layout)
        if self.name(step.target) != self.name(step.source):
            self._assign(step.target, text, layout)
        elif step.source in self.arrays.raw:
            self.arrays.raw.add(step.target)
        self.arrays.layouts[step.target] = layout

    @_step.register
    def _gather(self, step: ir.Gather) -> None:
        order, positions = self.arrays.order, dict(step.positions)
        places, stay = axes_of(*positions.values()), step.source.axes - positions.keys()
        shared, rest = order(stay & places), order(stay - places)
        where = (*shared, *order(places - stay))
        source = self._text(step.source, (*shared, *positions, *rest))
        indices = [self._text(position, where) for position in positions.values()]
        extras = [f"shared={len(shared)}"] if shared else []
        self._assign(step.target, call("_gather", source, *indices, *extras), (*where, *rest))

    @_step.register
    def _restrict(self, step: ir.Restrict) -> None:
        self._move(step, "_take", step.axis, step.subset)

    @_step.register
    def _extend(self, step: ir.Extend) -> None:
        self._move(step, "_put", step.subset, step.axis)

    def _move(self, step: ir.Restrict | ir.Extend, function: str, old: Axis, new: Axis) -> None:
        rest = self.arrays.order(step.source.axes - {old})
        source = self._text(step.source, (old, *rest))
        self._assign(step.target, call(function, source, self.name(step.members)), (new, *rest))

    @_step.register
    def _require(self, step: ir.Require) -> None:
        (text, layout), name = self._own(step.formula), quoted(step.name)
        if step.condition is Condition.FLOORED:
            ((floor_name, floor),) = step.limits
            text = call("_floored", name, text, self._text(floor), quoted(floor_name))
        elif step.condition is Condition.WITHIN:
            text = call("_within", name, text, *self._limits(step.limits, layout))
        elif step.condition is Condition.NONZERO:
            text = call("_nonzero", text, name)
        elif step.condition is Condition.ZERO:
            text = call("_none", text, json.dumps(step.name))
        else:
            text = call("_finite", name, text)
        self._assign(step.target, text, layout)

    @_step.register
    def _routine(self, step: ir.Routine) -> None:
        arguments = [self._text(*argument) for argument in step.arguments]
        arguments += [json.dumps(step.refusal)] * bool(step.refusal)
        self._assign(step.target, call(step.function, *arguments, *step.options), step.layout)

    @_step.register
    def _moments(self, step: ir.Moments) -> None:
        classes = map(self.name, step.classes)
        self._unpack(
            step.outputs, call("_moments", quoted(step.column.name), step.column, *classes)
        )

    @_step.register
    def _quantile(self, step: ir.Quantile) -> None:
        parts = map(self._text, (step.members, step.width, step.level))
        self._assign(step.target, call("_smooth_quantile", step.column, *parts, step.side))

    @_step.register
    def _polynomials(self, step: ir.Polynomials) -> None:
        names = []
        for *parts, coefficients in step.pieces:
            names.append(self.name.fresh([self.name(parts[0]).replace("class", "piece"), "piece"]))
            terms = tuple_of(list(map(self._text, coefficients)))
            self._line(f"{names[-1]} = ", call("_polynomial", *map(self._text, parts), terms))
        self._assign(step.target, call("_by_class", step.column, *names))
        self._finished.add(step.target)

    @_step.register
    def _others(self, step: ir.Others) -> None:
        text, layout = self._own(step.weights)
        text = call("_sum_of_others", text, f"axis={layout.index(step.axis)}")
        self._assign(step.target, text, tuple(axis for axis in layout if axis is not step.axis))

    @_step.register
    def _overwrite(self, step: ir.Overwrite) -> None:
        leading = self.arrays.order(step.position.axes)
        rows = self._text(step.formula, (*leading, step.axis))
        rows += " * 1" * isinstance(step.formula, Var)  # a copy, which is then changed in place
        others = (self._text(x, leading) for x in (step.position, step.entry))
        function = "_overwritten_in_stack" if leading[1:] else "_overwritten"
        self._assign(step.target, call(function, rows, *others), (*leading, step.axis))

    @_step.register
    def _merge(self, step: ir.Merge) -> None:
        rest = self.arrays.order(step.target.axes - {step.rows})
        source = self.arrays.unconverted(step.source, (*step.rows.parts, *rest))
        self._assign(
            step.target, call("_as_rows", source, len(step.rows.parts)), (step.rows, *rest)
        )

    @_step.register
    def _unmerge(self, step: ir.Unmerge) -> None:
        rest = self.arrays.order(step.source.axes - {step.rows})
        source, layout = self._text(step.source, (step.rows, *rest)), (*step.rows.parts, *rest)
        lengths = map(self.arrays.length, layout)
        self._assign(step.target, call(f"{source}.reshape", *lengths), layout)
        if step.source in self._finished:
            self._finished.add(step.target)

    @_step.register
    def _sort(self, step: ir.Sort) -> None:
        sides = (self._own(side)[0] for side in (step.keys, step.bounds))
        self._assign(step.target, call("_ranking", *sides, f"ties={step.ties}"))

    @_step.register
    def _running(self, step: ir.Running) -> None:
        (free,) = filter(ir.is_batch, step.target.axes)
        rest = self.arrays.order(step.target.axes - {free})
        parts = [
            self._text(x, (step.axis, *rest)) for x in (step.values, step.logs) if x is not None
        ]
        function = "_running_max" if step.values is None else "_running_sum"
        if step.power is not None:
            outer = self._text(step.power.outer, (free, *rest))
            inner = self._text(step.power.inner, (step.axis, *rest))
            function, parts = "_running_power", [outer, inner, str(step.power.exponent), *parts]
        self._assign(step.target, call(function, self.name(step.ranking), *parts), (free, *rest))
