"""The array back end: the body of a function, with its loops and its results."""

from collections.abc import Iterable

from derive.codegen import ir
from derive.codegen.ir import Operation, Program, ResultShape, Subset, axes_of
from derive.codegen.passes.along import ROUTINES
from derive.codegen.python.arguments import Checks
from derive.codegen.python.arrays import Layout
from derive.codegen.python.dialect import Dialect
from derive.codegen.python.statements import Statements
from derive.codegen.python.temporaries import sweep_options
from derive.codegen.python.writer import INDENT, call, quoted, tuple_of
from derive.core.indices import Axis
from derive.core.variable import Var


class Body(Statements):
    """The lines of a function's `checks` and `steps`, and the text of each of its `results`."""

    def __init__(self, program: Program, dialect: Dialect) -> None:
        super().__init__(program, dialect)
        self.checks = Checks(program, dialect).write()
        self._likes = self._direct_results()
        routines = (step for step in program.steps if isinstance(step, ir.Routine))
        self._new: set[Var] = {step.target for step in routines if step.function in ROUTINES}
        self._print(program.steps)
        parts = zip(program.results, program.export.results, program.likes, strict=True)
        arrays = [self._result(value, quantity.dimensions, like) for value, quantity, like in parts]
        self.results = list(map(self._typed, arrays, program.shapes))
        first = [(name, self._extent(at)) for at, name in self.arrays.lengths.items()]
        first += [(own, call(maker, name)) for name, (own, maker) in self.arrays.widened.items()]
        gap = [""] * bool(first and self.lines and self.lines[0].lstrip().startswith("def "))
        self.steps = [f"{INDENT}{name} = {value}" for name, value in first] + gap + self.lines

    def _print(self, steps: Iterable[Operation]) -> None:
        for step in steps:
            if isinstance(step, ir.Loop):
                self._loop(self.dialect.cheapen(step))
            elif isinstance(step, ir.Average):
                self._average(step)
            elif isinstance(step, ir.Solve):
                self._solve(step)
            elif isinstance(step, ir.Scan):
                self._scan(step)
            elif isinstance(step, ir.Integrate):
                self._integrate(step)
            else:
                self._step(step)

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
        direct = {
            value: like
            for value, quantity, like in parts
            if value not in read and self.arrays.order(value.axes) == quantity.dimensions
        }
        for step in program.steps:  # parting rows makes no copy
            if isinstance(step, ir.Unmerge) and step.target in direct:
                if self.arrays.order(step.target.axes)[: len(step.rows.parts)] == step.rows.parts:
                    direct[step.source] = direct[step.target]
        return direct

    def _result(self, value: Var, dimensions: Layout, like: Var | None) -> str:
        if value in self._finished:
            self._finished.discard(value)  # if it is returned twice, the second is a copy
            return self.name(value)
        text = self._text(value, dimensions)
        if not dimensions:
            return text
        if like is not None and value in self._new:
            self._new.discard(value)
            return call("_handed_over", text, like)
        return call("_shaped_like", text, like) if like is not None else call("_result", text)

    def _typed(self, text: str, shape: ResultShape) -> str:
        if shape is ResultShape.ELEMENTWISE:
            return call("_elementwise", text, *self.program.export.arguments)
        return (
            call("_scalar", text) if shape is ResultShape.SCALAR and self.dialect.finishes else text
        )

    def _solve(self, step: ir.Solve) -> None:
        def equation() -> list[str]:
            self._print(step.body)
            return [self._text(step.residual), self._text(step.slope)]

        name = self.name.fresh(["equation", f"{self.name(step.target)}_equation"])
        self._define(name, [step.parameter], equation)
        self._assign(step.target, call("_solve", name, self._text(step.low), self._text(step.high)))

    def _scan(self, step: ir.Scan) -> None:
        order, axis = self.arrays.order, step.axis
        state = order(step.start.axes)

        def next_state() -> list[str]:
            self._print(step.body)
            return [self._text(step.step, state)]

        arrays = [self._text(x, (axis, *order(x.axes - {axis}))) for x in step.arrays]
        name = self.name.fresh([f"next_{self.name(step.target)}", "step"])
        self._define(name, step.parameters, next_state)
        parts = self._text(step.start, state), tuple_of(arrays), self.arrays.length(axis)
        scan = call("_scan", name, *parts, f"reverse={step.reverse}")
        self._assign(step.target, scan, (axis, *state))

    def _integrate(self, step: ir.Integrate) -> None:
        def terms() -> list[str]:
            (nodes,) = step.parameters[0].axes
            body = self.dialect.cheapen(ir.Loop(step.results, nodes, step.outputs[0], step.body))
            self._read |= {*step.results, *(x for inner in body.body for x in inner.operands)}
            with self.arrays.in_loop(nodes):
                self._print(body.body)
            return list(map(self.name, step.results))

        name, layout = self.name.fresh(["integrand"]), self.arrays.order(step.indices)
        self._define(name, step.parameters, terms)
        groups = step.arguments, step.ends, step.marks
        texts = (tuple_of([self._text(x, layout) for x in group]) for group in groups)
        self._unpack(step.outputs, call(step.routine, name, *texts))

    def _average(self, step: ir.Average) -> None:
        def at_point() -> list[str]:
            self._print(step.body)
            parts = zip(step.formulas, self.program.export.results, self.program.likes, strict=True)
            return [self._result(value, result.dimensions, like) for value, result, like in parts]

        name = self.name.fresh(["at_point"])
        self._define(name, [step.parameter], at_point)
        self._unpack(step.outputs, call("_average", name, self._text(step.points)))
        self._finished.update(x for x in step.outputs if x.axes)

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
        likes = [str(self._likes[x]) for x in direct if self.dialect.finishes]
        kinds: list[str] = []
        layouts: dict[Var, Layout] = {}

        def terms() -> list[str]:
            last = {x for x in loop.outputs if axis not in x.axes}
            last |= {x for x in loop.outputs if x not in read and _is_plain(made[x])}
            self._read |= {*loop.outputs, *read}
            self._print(step for step in loop.body if last.isdisjoint(step.targets))
            items = []
            for output in loop.outputs:
                kind, item, layouts[output] = self._term(made[output], axis, output in last)
                kinds.append('"each"' if output in direct else kind)
                items.append(item)
            return items

        used = set(self._read)
        word = self.name(loop.members).removesuffix("s") if arrays.is_class(loop) else ""
        word = "row" if isinstance(axis, ir.MergedAxis) else word
        own = [f"{self.name(x)}_terms" for x in loop.outputs if axis not in x.axes]
        name = self.name.fresh([f"per_{word or 'sample'}", *own])
        with arrays.in_loop(axis):
            given = [arrays.passed(x, flat=bool(widths)) for x in parameters]
            self._define(name, parameters, terms)
        self._read = used
        arrays.layouts |= layouts
        members = self._unnamed.get(loop.members) or self.name(loop.members)
        if isinstance(axis.base, Subset) and not self.dialect.masks:  # the arrays hold only them
            members = call(self.dialect.everyone, f"{members}.length")
        extras = (
            [f"like={tuple_of(likes) if likes[1:] else likes[0]}"] if {*likes} - {"None"} else []
        )
        extras += [f"widths={tuple_of(widths)}"] if widths else []
        if widths and any(isinstance(step, ir.Contract) for step in loop.body):
            extras.append("products=True")
        extras += sweep_options(loop) if self.dialect.is_frugal else []
        sweep = "_sweep_rows" if widths else "_sweep"
        self._unpack(
            loop.outputs, call(sweep, name, tuple_of(given), members, tuple_of(kinds), *extras)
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
                return (
                    "_dot_in_runs",
                    tuple_of([self._laid_out(step, x, True) for x in sides]),
                    rest,
                )
            subscripts, *factors = self._factors(step)
            return call("_contraction", subscripts), tuple_of(factors), rest
        if isinstance(step, ir.Scatter):
            rest = self.arrays.order(target.axes - {step.onto})
            values = self._text(step.formula, (axis, *rest))
            if axis not in axes_of(step.formula):
                count = f"{self._text(step.position, (axis,))}.shape[0]"
                values = call("_spread", values, count, *[1] * len(rest))
            item = tuple_of([values, self._text(step.position, (axis,))])
            return call("_binning", self.arrays.length(step.onto)), item, (step.onto, *rest)
        assert isinstance(step, ir.Reduce)
        return quoted(step.how.value), self._text(step.formula, (axis, *rest)), rest


def _is_plain(step: Operation) -> bool:
    return isinstance(step, ir.Map) and axes_of(step.formula) == step.target.axes
