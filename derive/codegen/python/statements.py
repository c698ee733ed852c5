"""The array back end: prints a program as Python, for NumPy, PyTorch and JAX alike."""

from collections.abc import Callable, Iterable, Sequence
from functools import singledispatchmethod

from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Condition, Form, How, Operation, Program, Shape, Subset, axes_of
from derive.codegen.python.arrays import Arrays, Layout, subscripts
from derive.codegen.python.expressions import ExpressionPrinter
from derive.codegen.python.names import Names
from derive.codegen.python.wrapping import WIDTH, wrap
from derive.core.indices import Axis
from derive.core.variable import Var

_INDENT = "    "
_CHECKS = {
    Form.NUMBER: "_number",
    Form.WHOLE_NUMBER: "_whole_number",
    Form.ELEMENTWISE: "_array",
    Form.COLUMN: "_column",
    Form.LABELS: "_labels",
    Form.CHOICE: "_choice",
    Form.VECTOR: "_vector",
    Form.ROWS: "_rows",
    Form.ARRAY: "_tensor",
}


def _call(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(str, arguments))})"


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _quoted(text: str) -> str:
    plain = "".join(c if c.isalnum() or c in "_@- " else "" for c in text)
    return f'"{plain}"'


class Body:
    """The lines of a function's `checks` and `steps`, and the text of each of its `results`.

    `spell` and `barrier` are the target's. With `masks`, a class keeps its batch's length.
    """

    def __init__(
        self, program: Program, spell: Callable[[str], str], barrier: str = "", masks: bool = False
    ) -> None:
        self.program, self.masks = program, masks
        self.name = Names(program)
        self.arrays = Arrays(program, self.name)
        self._printer = ExpressionPrinter(self._operand, spell, barrier)
        self._wanted: Layout = ()
        self._lines: list[str] = []
        self._indent = _INDENT
        self._finished: set[Var] = set()  # arrays that are already as a result must be
        self._likes = self._direct_results()
        self._read = {x for step in ir.walk(program.steps) for x in step.operands}

        self._check_arguments()
        self.checks, self._lines = self._lines, []
        self._print(program.steps)
        parts = zip(program.results, program.export.results, program.likes, strict=True)
        arrays = [self._result(value, quantity.dimensions, like) for value, quantity, like in parts]
        self.results = list(map(self._typed, arrays, program.shapes))
        first = [(name, self._extent(at)) for at, name in self.arrays.lengths.items()]
        first += [(own, _call(maker, name)) for name, (own, maker) in self.arrays.widened.items()]
        self.steps = [f"{_INDENT}{name} = {value}" for name, value in first] + self._lines

    # Formulas and lines

    def _operand(self, var: Var) -> str:
        return self.arrays.read(var, self._wanted)

    def _text(self, formula: Expr, layout: Layout = ()) -> str:
        self._wanted = layout
        return self._printer(formula)

    def _own(self, formula: Expr) -> tuple[str, Layout]:
        """A formula in the layout that it has already, or else the usual one."""
        is_array = isinstance(formula, Var)
        layout = self.arrays.layout(formula) if is_array else self.arrays.order(axes_of(formula))
        return self._text(formula, layout), layout

    def _line(self, head: str, value: str, tail: str = "") -> None:
        self._lines += wrap(head, value, self._indent, tail)

    def _assign(self, target: Var, value: str, layout: Layout | None = None) -> None:
        self.arrays.layouts[target] = self.arrays.order(target.axes) if layout is None else layout
        self._line(f"{self.name(target)} = " if self._is_used(target) else "", value)

    def _unpack(self, targets: Sequence[Var], value: str) -> None:
        names = [self.name(x) if self._is_used(x) else "_" for x in targets]
        head = f"{', '.join(names) if names[1:] else _tuple(names)} = "
        if len(f"{self._indent}{head}_sweep(") > WIDTH:
            inner = self._indent + _INDENT
            self._lines += [self._indent + "(", *(f"{inner}{name}," for name in names)]
            head = ") = "
        self._line(head if any(map(self._is_used, targets)) else "", value)

    def _is_used(self, value: Var) -> bool:
        return value in self._read or value in self.program.results

    def _define(self, name: str, parameters: Sequence[Var], body: Callable[[], list[str]]) -> None:
        """A nested function. `body` prints its steps, and gives the items that it returns."""
        self._lines += [""] if self._lines and self._lines[-1] else []
        self._line("def ", _call(name, *(f"{self.name(x)}: Any" for x in parameters)), " -> Any:")
        self._indent += _INDENT
        items = body()
        self._line("return ", ", ".join(items) if items[1:] else _tuple(items))
        self._indent = self._indent.removesuffix(_INDENT)
        self._lines.append("")

    def _limits(self, limits: Iterable[tuple[str, Expr]], layout: Layout = ()) -> list[str]:
        return [f"{word}={self._text(end, layout)}" for word, end in limits]

    # Arguments and results

    def _extent(self, extent: ir.Extent) -> str:
        return f"{extent.argument.name}.shape[{extent.dimension}]"

    def _check_arguments(self) -> None:
        for check in self.program.checks:
            if isinstance(check, ir.Accept):
                self._accept(check)
            else:
                self._agree(check)
        arguments = self.program.export.arguments
        if Shape.ELEMENTWISE in self.program.shapes and arguments[1:]:
            self._line("", _call("_broadcastable", *(f'("{x.name}", {x.name})' for x in arguments)))

    def _accept(self, check: ir.Accept) -> None:
        var, extras = check.argument, self._limits(check.limits)
        if check.form is Form.ARRAY:
            extras.insert(0, _tuple([_quoted(axis.name) for axis in var.dimensions]))
        elif check.form is Form.CHOICE:
            known = self.program.extents.get(var.among)
            extras = [_quoted(var.among.name), self._extent(known) if known else "None"]
        extras += [] if check.scan else ["scan=False"]
        self._line(f"{var.name} = ", _call(_CHECKS[check.form], _quoted(var.name), var, *extras))

    def _agree(self, check: ir.Agree) -> None:
        sides = check.first, check.second
        if check.axis.of_samples and not any(side.dimension for side in sides):
            pairs = (f'"{x.argument.name}", {x.argument.name}' for x in sides)
            self._line("", _call("_same_length", *pairs))
        else:
            along = _quoted("the features" if check.axis.hidden else check.axis.name)
            pairs = (f'"{x.argument.name}", {self._extent(x)}' for x in sides)
            self._line("", _call("_same_size", along, *pairs))

    def _direct_results(self) -> dict[Var, Var | None]:
        """The results that a loop may write straight into their final array, with their likes."""
        program = self.program
        finals = list(program.results)
        for step in program.steps:
            if isinstance(step, ir.Average):
                finals = [step.formulas[step.outputs.index(x)] for x in finals]
        read = {
            x for s in ir.walk(program.steps) if not isinstance(s, ir.Average) for x in s.operands
        }
        parts = zip(finals, program.export.results, program.likes, strict=True)
        return {
            value: like
            for value, quantity, like in parts
            if value not in read and self.arrays.order(value.axes) == quantity.dimensions
        }

    def _result(self, value: Var, dimensions: Layout, like: Var | None) -> str:
        if value in self._finished:
            self._finished.discard(value)  # if it is returned twice, the second is a copy
            return self.name(value)
        text = self._text(value, dimensions)
        if not dimensions:
            return text
        return _call("_shaped_like", text, like) if like is not None else _call("_result", text)

    def _typed(self, text: str, shape: Shape) -> str:
        if shape is Shape.ELEMENTWISE:
            return _call("_elementwise", text, *self.program.export.arguments)
        return _call("_scalar", text) if shape is Shape.SCALAR else text

    # Operations

    def _print(self, steps: Iterable[Operation]) -> None:
        for step in steps:
            self._step(step)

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
            text = _call("_spread", text, *lengths)
        self._assign(step.target, text)

    @_step.register
    def _members(self, step: ir.Members) -> None:
        conditions = [f'("{y.name}", {y.name}, {value})' for y, value in step.conditions]
        everyone = _call("_everyone", self._extent(self.program.extents[step.axis]))
        self._assign(step.target, _call("_members", *conditions) if conditions else everyone)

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
        self._assign(step.target, _call("_positions", self.arrays.length(axis), *start))

    def _masked(self, step: ir.Fold, text: str, layout: Layout) -> str:
        if not self.masks or not isinstance(step.axis.base, Subset):
            return text
        return _call("_only", text, self.name(step.members), layout.index(step.axis))

    @_step.register
    def _reduce(self, step: ir.Reduce) -> None:
        text, layout = self._own(step.formula)
        along = f"axis={layout.index(step.axis)}"
        if step.how is How.MAX:
            text = _call("_largest", text, along)
        elif step.how is How.MEAN and not isinstance(step.axis.base, Subset):
            text = _call("_mean", text, along)
        else:
            text = _call("_sum", self._masked(step, text, layout), along)
            text += f" / {self.name(step.members)}.size" if step.how is How.MEAN else ""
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
            self._assign(step.target, _call("_dot", left, right))
        else:
            self._assign(step.target, _call("_contract", *self._factors(step)))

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
        self._assign(step.target, _call("_gather", source, *indices, *extras), (*where, *rest))

    @_step.register
    def _restrict(self, step: ir.Restrict) -> None:
        self._move(step, "_take", step.axis, step.subset)

    @_step.register
    def _extend(self, step: ir.Extend) -> None:
        self._move(step, "_put", step.subset, step.axis)

    def _move(self, step: ir.Restrict | ir.Extend, function: str, old: Axis, new: Axis) -> None:
        rest = self.arrays.order(step.source.axes - {old})
        source = self._text(step.source, (old, *rest))
        self._assign(step.target, _call(function, source, self.name(step.members)), (new, *rest))

    @_step.register
    def _require(self, step: ir.Require) -> None:
        (text, layout), name = self._own(step.formula), _quoted(step.name)
        if step.condition is Condition.FLOORED:
            ((floor_name, floor),) = step.limits
            text = _call("_floored", name, text, self._text(floor), _quoted(floor_name))
        elif step.condition is Condition.WITHIN:
            text = _call("_within", name, text, *self._limits(step.limits, layout))
        elif step.condition is Condition.NONZERO:
            text = _call("_nonzero", text, name)
        else:
            text = _call("_finite", name, text)
        self._assign(step.target, text, layout)

    @_step.register
    def _moments(self, step: ir.Moments) -> None:
        classes = map(self.name, step.classes)
        self._unpack(
            step.outputs, _call("_moments", _quoted(step.column.name), step.column, *classes)
        )

    @_step.register
    def _quantile(self, step: ir.Quantile) -> None:
        parts = map(self._text, (step.members, step.width, step.level))
        self._assign(step.target, _call("_smooth_quantile", step.column, *parts, step.side))

    @_step.register
    def _polynomials(self, step: ir.Polynomials) -> None:
        names = []
        for *parts, coefficients in step.pieces:
            names.append(self.name.fresh([self.name(parts[0]).replace("class", "piece"), "piece"]))
            terms = _tuple(list(map(self._text, coefficients)))
            self._line(f"{names[-1]} = ", _call("_polynomial", *map(self._text, parts), terms))
        self._assign(step.target, _call("_by_class", step.column, *names))
        self._finished.add(step.target)

    @_step.register
    def _others(self, step: ir.Others) -> None:
        text, layout = self._own(step.weights)
        text = _call("_sum_of_others", text, f"axis={layout.index(step.axis)}")
        self._assign(step.target, text, tuple(axis for axis in layout if axis is not step.axis))

    @_step.register
    def _overwrite(self, step: ir.Overwrite) -> None:
        (batch,) = step.position.axes
        rows = self._text(step.formula, (batch, step.axis))
        rows += " * 1" * isinstance(step.formula, Var)  # a copy, which is then changed in place
        others = (self._text(x, (batch,)) for x in (step.position, step.entry))
        self._assign(step.target, _call("_overwritten", rows, *others), (batch, step.axis))

    @_step.register
    def _sort(self, step: ir.Sort) -> None:
        sides = (self._own(side)[0] for side in (step.keys, step.bounds))
        self._assign(step.target, _call("_ranking", *sides, f"ties={step.ties}"))

    @_step.register
    def _running(self, step: ir.Running) -> None:
        (free,) = filter(ir.is_batch, step.target.axes)
        rest = self.arrays.order(step.target.axes - {free})
        parts = [
            self._text(x, (step.axis, *rest)) for x in (step.values, step.logs) if x is not None
        ]
        function = "_running_max" if step.values is None else "_running_sum"
        self._assign(step.target, _call(function, self.name(step.ranking), *parts), (free, *rest))

    # Loops

    @_step.register
    def _solve(self, step: ir.Solve) -> None:
        def equation() -> list[str]:
            self._print(step.body)
            return [self._text(step.residual), self._text(step.slope)]

        name = self.name.fresh(["equation", f"{self.name(step.target)}_equation"])
        self._define(name, [step.parameter], equation)
        self._assign(
            step.target, _call("_solve", name, self._text(step.low), self._text(step.high))
        )

    @_step.register
    def _average(self, step: ir.Average) -> None:
        def at_point() -> list[str]:
            self._print(step.body)
            parts = zip(step.formulas, self.program.export.results, self.program.likes, strict=True)
            return [self._result(value, result.dimensions, like) for value, result, like in parts]

        name = self.name.fresh(["at_point"])
        self._define(name, [step.parameter], at_point)
        self._unpack(step.outputs, _call("_average", name, self._text(step.points)))
        self._finished.update(x for x in step.outputs if x.axes)

    @_step.register
    def _loop(self, loop: ir.Loop) -> None:
        axis, arrays = loop.axis, self.arrays
        made = {target: step for step in loop.body for target in step.targets}
        read = {x for step in loop.body for x in step.operands}
        parameters = sorted(
            (x for x in read - made.keys() if axis in x.axes), key=lambda x: x.serial
        )
        shapes = [x.axes for x in (*parameters, *made)]
        shapes += [axes_of(formula) for step in loop.body for formula in step.formulas_read]
        widths = arrays.widths(axis, shapes)
        direct = [
            x for x in loop.outputs if x in self._likes and ir.in_order(x.axes)[:1] == (axis,)
        ]
        likes = [str(self._likes[x]) for x in direct]
        kinds: list[str] = []
        layouts: dict[Var, Layout] = {}

        def terms() -> list[str]:
            last = {x for x in loop.outputs if axis not in x.axes}
            last |= {x for x in loop.outputs if x not in read and _is_plain(made[x])}
            self._read |= {*loop.outputs}
            self._print(step for step in loop.body if last.isdisjoint(step.targets))
            items = []
            for output in loop.outputs:
                kind, item, layouts[output] = self._term(made[output], axis, output in last)
                kinds.append('"each"' if output in direct else kind)
                items.append(item)
            return items

        used = set(self._read)
        word = self.name(loop.members).removesuffix("s") if arrays.is_class(loop) else ""
        name = self.name.fresh([f"{word}_terms", *(f"{self.name(x)}_terms" for x in loop.outputs)])
        with arrays.in_loop(axis):
            given = [arrays.passed(x, flat=bool(widths)) for x in parameters]
            self._define(name, parameters, terms)
        self._read = used
        arrays.layouts |= layouts
        members = self.name(loop.members) + ".alone" * isinstance(axis.base, Subset)
        extras = [f"like={_tuple(likes) if likes[1:] else likes[0]}"] if {*likes} - {"None"} else []
        extras += [f"widths={_tuple(widths)}"] if widths else []
        if widths and any(isinstance(step, ir.Contract) for step in loop.body):
            extras.append("products=True")
        self._unpack(
            loop.outputs, _call("_sweep", name, _tuple(given), members, _tuple(kinds), *extras)
        )
        self._finished.update(direct)

    def _term(self, step: Operation, axis: Axis, last: bool) -> tuple[str, str, Layout]:
        """How a sweep is to keep an output, what it is given for that, and the layout of it."""
        (target,) = step.targets
        rest = self.arrays.order(target.axes)
        if axis in target.axes:
            value = step.formula if last and isinstance(step, ir.Map) else target
            return '"keep"', self._text(value, rest), rest
        if isinstance(step, ir.Contract):
            if sides := self._matrices(step):
                return '"dot"', _tuple([self._laid_out(step, x, True) for x in sides]), rest
            kind, *factors = self._factors(step)
            return kind, _tuple(factors), rest
        if isinstance(step, ir.Scatter):
            rest = self.arrays.order(target.axes - {step.onto})
            values = self._text(step.formula, (axis, *rest))
            if axis not in axes_of(step.formula):
                count = f"{self._text(step.position, (axis,))}.shape[0]"
                values = _call("_spread", values, count, *[1] * len(rest))
            item = _tuple([values, self._text(step.position, (axis,))])
            return self.arrays.length(step.onto), item, (step.onto, *rest)
        assert isinstance(step, ir.Reduce)
        return _quoted(step.how.value), self._text(step.formula, (axis, *rest)), rest


def _is_plain(step: Operation) -> bool:
    return isinstance(step, ir.Map) and axes_of(step.formula) == step.target.axes
