"""Prints a program as a kernel, with a routine for each pass over a batch."""

import ast
import itertools
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatchmethod

from sympy import Expr

from derive.codegen import ir
from derive.codegen.backends.loops.costs import cheapened, is_cheap
from derive.codegen.backends.loops.entries import (
    Leave,
    NestPrinter,
    divisor_of,
    how_of,
    start_of,
)
from derive.codegen.backends.loops.formulas import FormulaPrinter
from derive.codegen.backends.loops.integrals import INTEGRAND, call_lines, integrand_parts
from derive.codegen.backends.loops.nests import ENTRYWISE, Increment, fused, passing
from derive.codegen.backends.loops.products import is_product, with_products
from derive.codegen.backends.loops.scans import scan_lines
from derive.codegen.backends.loops.scope import Block, Scope, Store, indented, shape
from derive.core.indices import Axis
from derive.core.symbols import Labels
from derive.core.variable import Var


class KernelPrinter:
    """`leave` gives the statements that return a fault. `kept` are read after the last step."""

    def __init__(self, scope: Scope, name: str, leave: Leave, kept: Sequence[Var]) -> None:
        self.scope, self.name, self.leave, self.kept = scope, name, leave, kept
        self.routines: list[tuple[str, list[str], list[str]]] = []  # name, parameters and body
        self._readers: Counter[Var] = Counter(kept)
        self._formula = FormulaPrinter(lambda var: scope.stores[var].name)

    def program(self, steps: Sequence[ir.Operation]) -> list[str]:
        self._readers.update(var for step in ir.walk(list(steps)) for var in step.operands)
        return self._steps(steps)

    def _steps(self, steps: Sequence[ir.Operation]) -> list[str]:
        lines: list[str] = []
        for entrywise, run in itertools.groupby(steps, self._is_entrywise):
            if entrywise:
                lines += itertools.chain(*self._nests(list(run), None, self.leave))
            else:
                lines += (line for step in run for line in self._step(step))
        return lines

    def _is_entrywise(self, step: ir.Operation) -> bool:
        is_view = isinstance(step, ir.Rename) and step.target not in self.kept
        return isinstance(step, ENTRYWISE) and not is_view

    def _nests(
        self, steps: list[ir.Operation], block: Block | None, leave: Leave
    ) -> tuple[list[str], list[str]]:
        """The statements that make room for the values, and those that compute them."""
        inside = Counter(var for step in steps for var in step.operands)
        later = [s.targets[0] for s in steps if self._readers[s.targets[0]] > inside[s.targets[0]]]
        steps = list(with_products(steps, self.scope, block))
        nests = fused(steps)
        # What outlives a pass has its array already, and another pass makes the rest again.
        local = passing(nests, [*(later if block is None else ()), *self.scope.stores])
        room = []
        for (target,) in (step.targets for step in steps):
            if not (target in local and target.axes):
                room += self._allocate(target, block)
        loops = (NestPrinter(nest, self.scope, block, leave).lines() for nest in nests)
        return room, list(itertools.chain(*loops))

    def _allocate(self, value: Var, block: Block | None = None, how: str = "empty") -> list[str]:
        scope = self.scope
        if value in scope.stores:
            return []
        axes = scope.layout(value, block)
        in_block = block is not None and block.axis in axes
        scope.stores[value] = Store(scope.named(value), axes, in_block)
        lengths = [scope.length(axis) for axis in axes]
        lengths[:in_block] = [scope.own("most")] * in_block
        lines = [f"{scope.named(value)} = np.{how}({shape(lengths)})"] if axes else []
        if scope.room is None or block is not None or how != "empty":
            return lines
        scope.room += lines
        return []

    def _variable(self, value: Var) -> str:
        self.scope.stores[value] = Store(self.scope.named(value))
        return self.scope.named(value)

    def _unless(self, test: str, statement: str, *numbers: str) -> list[str]:
        return [f"if {test}:", *indented(self.leave(self.scope.fault(statement), [*numbers]))]

    def _whole(self, formula: Expr, hint: str, axis: Axis) -> tuple[list[str], str]:
        """An array that holds a formula along an axis."""
        if formula in self.scope.stores and self.scope.stores[formula].is_double and formula.axes:
            return [], self.scope.stores[formula].name
        value = ir.Value(hint)
        value.hint, value.axes = hint, ir.axes_of(formula) | {axis}
        self._readers[value] += 1
        return self._steps([ir.Map(value, formula)]), self.scope.stores[value].name

    @singledispatchmethod
    def _step(self, step: ir.Operation) -> list[str]:
        raise NotImplementedError(type(step).__name__)

    @_step.register
    def _view(self, step: ir.Rename) -> list[str]:
        source, moves = self.scope.stores[step.source], dict(step.moves)
        if not isinstance(step.source, Labels):
            axes = tuple(moves.get(axis, axis) for axis in source.axes)
            self.scope.stores[step.target] = replace(source, axes=axes)
            return []
        return list(itertools.chain(*self._nests([step], None, self.leave)))

    @_step.register
    def _members(self, step: ir.Members) -> list[str]:
        if not step.conditions:
            return []
        scope, name, size = self.scope, self._variable(step.target), self.scope.length(step.axis)
        classes = []
        for labels, value in step.conditions:
            count = scope.positives(labels)
            classes.append(f"({labels.name}, {value > 0}, {f'{size} - ' * (value < 0)}{count})")
        members, *others = classes
        for other in others:
            members = f"_both({members}, {other}, {size})"
        lines = [
            f"{name} = {members}",
            *self._unless(f"not {name}[2]", self._checked_members(step)),
        ]
        if step.target in scope.restricted:
            rows = scope.name((step.target, "rows"), f"{name}_rows")
            lines.append(f"{rows} = _all_rows({name}, {size})")
        return lines

    def _checked_members(self, step: ir.Members) -> str:
        """The class as the array back end finds it."""
        conditions = ", ".join(f'("{y.name}", {y.name}, {value})' for y, value in step.conditions)
        everyone = f"_everyone({self.scope.length(step.axis)})"
        return f"_members({conditions})" if conditions else everyone

    @_step.register
    def _count(self, step: ir.Count) -> list[str]:
        count = self.scope.count(step.axis, step.members)
        return [f"{self._variable(step.target)} = float({count})"]

    @_step.register
    def _pass(self, step: ir.Loop) -> list[str]:
        """Each share of the samples adds to its own part of a fold, and then these are joined."""
        scope, own, axis = self.scope, self.scope.own, step.axis
        share, shares, size = own("share"), own("shares"), scope.length(axis)
        folds = [s for s in step.body if isinstance(s, ir.Fold) and s.axis is axis]
        before: list[str] = []
        for value in step.outputs:
            before += self._allocate(value)
        outer = dict(scope.stores)
        spaces = [s.indices for s in step.body if not is_product(s)]
        for product in filter(is_product, step.body):  # it makes no array over all its indices
            spaces += map(ir.axes_of, (*product.targets, *product.formulas_read))
        widths = {tuple(sorted(space - {axis})) for space in spaces if axis in space}
        sizes = sorted({" * ".join(map(scope.length, axes)) or "1" for axes in widths} - {"1"})
        width = f"max({', '.join(sizes)})" if sizes[1:] else "".join(sizes) or "1"
        tall = "_tall" * any(map(is_product, step.body))
        before.append(f"{shares} = {tall}_shares({size}, {width})")
        after: list[str] = []
        for fold in folds:
            store = outer[fold.target]
            parts = scope.name((fold.target, "parts"), f"{store.name}_parts")
            scope.stores[fold.target] = Store(parts, store.axes, lead=share)
            before.append(f"{parts} = np.empty({shape([shares, *map(scope.length, store.axes)])})")
            before.append(f"_fill({parts}, {start_of(fold)})")
            largest, divisor = how_of(fold) is ir.How.MAX, divisor_of(fold, scope)
            if store.axes:
                after.append(f"_join({store.name}, {parts}, {largest})")
                after += [f"_divide({store.name}, {divisor})"] if divisor else []
            else:
                joined = f"_joined({parts}, {largest})"
                after.append(f"{store.name} = {joined}{f' / {divisor}' * bool(divisor)}")
        if any(isinstance(inner, ir.Require) for inner in step.body):
            fault = own("fault")
            before.append(f"{fault} = np.zeros(4)")
            numbers = [f"{fault}[{k}]" for k in (1, 2, 3)]
            after[:0] = [f"if {fault}[0]:", *indented(self.leave(f"{fault}[0]", numbers))]
        known = set(scope.watched)
        body = self._blocks(cheapened(step), width)
        scope.stores = outer
        name = f"{self.name}_pass{len(self.routines) + 1}"
        count = own("undefined")
        watches = scope.watched != known or not known.isdisjoint(step.outputs)
        if watches:
            body = [f"{count} = 0", *(x + f" {count}" * x.endswith(" return") for x in body)]
            body.append(f"return {count}")
        parameters = _unbound(body, scope)
        self.routines.append((name, parameters, body))
        call = f"{count} += " * watches + f"{name}({', '.join(parameters)})"
        return [*before, f"for {share} in prange({shares}):", f"    {call}", *after]

    def _blocks(self, step: ir.Loop, width: str) -> list[str]:
        """One share of a pass, a block at a time. A class's members are first put side by side."""
        scope, own, axis = self.scope, self.scope.own, step.axis
        first, last, start, most, count = map(own, ("first", "last", "start", "most", "count"))
        i = scope.letter(axis)
        rows = "_ENTRIES" if width == "1" else f"max(1, _ENTRIES // {width})"
        rows = f"max(1, _ENTRIES // ({width}))" if " * " in width else rows
        rows = f"_tall_rows({width})" if any(map(is_product, step.body)) else rows
        room = [
            f"{first}, {last} = _span({own('share')}, {own('shares')}, {scope.length(axis)})",
            f"{most} = min({last} - {first}, {rows})",
        ]
        stop = f"min({start} + {most}, {last})"
        lines = [f"{start} = max({start}, 0)  # lets the compiler use SIMD"]
        block = Block(axis, None, count, f"{start} + {i}")
        if scope.is_class(step.members) and not (
            isinstance(axis.base, ir.Subset) or is_cheap(step)
        ):
            rows, members = own("picked"), scope.members(step.members)
            room.append(f"{rows} = np.empty({most} + 1, np.uint64)")
            lines = [f"{count} = _rows_of({members}, {start}, {stop}, {rows})"]
            block = Block(axis, step.members, count, f"{rows}[{i}]")
            sources = {inner.source for inner in step.body if isinstance(inner, ir.Gather)}
            read = dict.fromkeys(var for inner in step.body for var in inner.operands)
            for var in (v for v in read if v in scope.stores and v not in sources):
                if axis in scope.stores[var].axes:
                    copy = ir.Value(var.name)
                    copy.hint, copy.axes = f"own_{scope.stores[var].name}", var.axes
                    room += self._allocate(copy, block)
                    lines += self._nests([ir.Map(copy, var)], block, self._report)[1]
                    scope.stores[var] = scope.stores[copy]
        else:
            lines.append(f"{count} = {stop} - {start}")
        allocation, loops = self._nests(list(step.body), block, self._report)
        loop = f"for {start} in range({first}, {last}, {most}):"
        return [*room, *allocation, loop, *indented([*lines, *loops])]

    def _report(self, code: int | str, numbers: list[str]) -> list[str]:
        fault = self.scope.own("fault")
        return [*(f"{fault}[{k}] = {x}" for k, x in enumerate([code, *numbers])), "return"]

    @_step.register
    def _average(self, step: ir.Average) -> list[str]:
        scope, points = self.scope, self._formula(step.points)
        lines, after = [], []
        for value in step.outputs:
            lines += self._allocate(value)
            name = scope.stores[value].name
            lines.append(f"_fill({name}, 0.0)" if value.axes else f"{name} = 0.0")
            after.append(f"_divide({name}, {points})" if value.axes else f"{name} /= {points}")
        turn = scope.name((step, "turn"), "turn")
        body = [f"{self._variable(step.parameter)} = {turn} + 1.0", *self._steps(step.body)]
        body += self._steps([*map(Increment, step.outputs, step.formulas)])
        return [*lines, f"for {turn} in range(int({points})):", *indented(body), *after]

    @_step.register
    def _solve(self, step: ir.Solve) -> list[str]:
        search = self.scope.name((step, "search"), "search")
        body = [f"{self._variable(step.parameter)} = {search}[_NEXT]", *self._steps(step.body)]
        equation = ", ".join(map(self._formula.real, (step.residual, step.slope)))
        body.append(f"_advance({search}, {equation})")
        stage = f"{search}[_STAGE]"
        return [
            f"{search} = _search({self._formula.real(step.low)}, {self._formula.real(step.high)})",
            f"while {stage} < _FOUND:",
            *indented(body),
            *self._unless(f"{stage} == _NO_ROOT", "raise ValueError(_ROOTLESS)"),
            *self._unless(f"{stage} != _FOUND", "raise ValueError(_UNSOLVED)"),
            f"{self._variable(step.target)} = {search}[_NEXT]",
        ]

    @_step.register
    def _integrate(self, step: ir.Integrate) -> list[str]:
        name = f"{self.name}{INTEGRAND}{len(self.routines) + 1}"
        self.routines.append((name, *integrand_parts(step, self.scope)))
        room = [line for value in step.outputs for line in self._allocate(value)]
        return room + call_lines(step, self.scope, name)

    @_step.register
    def _scan(self, step: ir.Scan) -> list[str]:
        return scan_lines(step, self.scope, self._steps)

    @_step.register
    def _moments(self, step: ir.Moments) -> list[str]:
        """One pass serves a class and its complement."""
        column, lines = step.column.name, []
        passes: dict[object, str] = {}
        for centre, members in zip(step.outputs, step.classes, strict=True):
            labels, positives, side = self._sides(members)
            key = self.scope.classes[members].conditions
            key = key[0][0] if len(key) == 1 else key
            if key not in passes:
                passes[key] = self.scope.name((step, key), "centres")
                lines.append(f"{passes[key]} = _centres({column}, {labels}, {positives})")
            lines.append(f"{self._variable(centre)} = {passes[key]}[{side}]")
            own = self._checked_members(self.scope.classes[members])
            test = f"math.isnan({self.scope.named(centre)}[2])"
            lines += self._unless(test, f'_refuse_scores("{column}", {column}, {own})')
        return lines

    def _sides(self, members: ir.Value) -> tuple[str, str, int]:
        """What splits the batch in two, how many are positive, and which side the members are."""
        step, text = self.scope.classes[members], self.scope.members(members)
        if not step.conditions:
            return "None", self.scope.length(step.axis), 1
        (labels, value), *others = step.conditions
        if others:
            return f"{text}[0]", f"{text}[2]", 1
        return labels.name, self.scope.positives(labels), int(value > 0)

    @_step.register
    def _polynomials(self, step: ir.Polynomials) -> list[str]:
        lines, scope = self._allocate(step.target), self.scope
        names, labels = ["", ""], "None"
        terms = max(len(piece.coefficients) for piece in step.pieces)
        for piece in step.pieces:
            labels, _, side = self._sides(scope.measured[piece.moments])
            names[side] = scope.name((step, side), f"piece{side}")
            coefficients = [*map(self._formula.real, piece.coefficients), *["0.0"] * terms][:terms]
            parts = [
                self._formula(piece.moments),
                *map(self._formula.real, (piece.scale, piece.weight)),
            ]
            lines.append(f"{names[side]} = {', '.join(parts)}, {_tuple(coefficients)}")
        pieces = ", ".join(name or max(names) for name in names)
        out = scope.stores[step.target].name
        call = f"_fill_pieces({out}, {step.column.name}, {labels}, {pieces})"
        return lines + self._unless(f"not {call}", "")

    @_step.register
    def _quantile(self, step: ir.Quantile) -> list[str]:
        level = self.scope.name((step, "level"), "level")
        members, width = self.scope.members(step.members), self._formula.real(step.width)
        call = f"_kernel_quantile({step.column.name}, {members}, {width}, {level}, {step.side}.0)"
        return [
            f"{level} = {self._formula.real(step.level)}",
            *self._unless(f"not 0 < {level} < 1", "_require_reachable(fault[1])", level),
            f"{self._variable(step.target)} = {call}",
        ]

    @_step.register
    def _routine(self, step: ir.Routine) -> list[str]:
        """Its arrays are copied into the layouts that it asks for, and so is its result."""
        scope, lines, names = self.scope, list[str](), list[str]()
        for value, layout in step.arguments:
            store = scope.stores[value]
            if value.axes and (store.axes != layout or not store.is_double):
                copy = self._with_layout(f"laid_{store.name}", layout)
                lines.append(f"{scope.stores[copy].name} = np.empty({self._shape(layout)})")
                lines += self._steps([ir.Map(copy, value)])
                store = scope.stores[copy]
            names.append(store.name)
        call = f"{step.function}({', '.join([*names, *step.options])})"
        if step.target.kind is ir.Kind.FACTORS:
            lines.append(f"{self._variable(step.target)} = {call}")
            test, refusal = f"not {scope.named(step.target)}[-1]", json.dumps(step.refusal)
            return lines + self._unless(test, f"raise ValueError({refusal})") * bool(step.refusal)
        call += f".reshape({self._shape(step.layout)})" if step.layout else "[0]"
        if step.target not in scope.stores:
            scope.stores[step.target] = Store(scope.named(step.target), step.layout)
            return [*lines, f"{scope.named(step.target)} = {call}"]
        own = self._with_layout(step.target.hint, step.layout)
        lines.append(f"{scope.stores[own].name} = {call}")
        return lines + self._steps([ir.Map(step.target, own)])

    def _with_layout(self, hint: str, layout: tuple[Axis, ...]) -> ir.Value:
        value = ir.Value(hint)
        value.hint, value.axes = hint, frozenset(layout)
        self.scope.stores[value] = Store(self.scope.named(value), layout)
        self._readers[value] += 1
        return value

    def _shape(self, layout: tuple[Axis, ...]) -> str:
        return shape(map(self.scope.length, layout))

    @_step.register
    def _sort(self, step: ir.Sort) -> list[str]:
        keys, bounds = (self.scope.stores[var].name for var in (step.keys, step.bounds))
        return [f"{self._variable(step.target)} = _ranking({keys}, {bounds}, {step.ties})"]

    @_step.register
    def _running(self, step: ir.Running) -> list[str]:
        """The routines take columns, so any further axes get a loop each."""
        (free,) = filter(ir.is_batch, step.target.axes)
        lines, rest = self._allocate(step.target), ir.in_order(step.target.axes - {free})
        counters = {axis: self.scope.name((step, axis), "column") for axis in rest}

        def column(name: str, axes: Sequence[Axis]) -> str:
            places = [counters.get(axis, ":") for axis in axes]
            return f"{name}[{', '.join(places)}]" if len(places) > 1 else name

        def whole(formula: Expr | None, hint: str, axis: Axis = step.axis) -> str:
            if formula is None:
                return "None"
            more, name = self._whole(formula, hint, axis)
            lines.extend(more)
            return column(name, next(x.axes for x in self.scope.stores.values() if x.name == name))

        out, ranking = (self.scope.stores[var] for var in (step.target, step.ranking))
        routine, parts = "_run_down", [whole(step.values, "terms"), whole(step.logs, "logs")]
        if (power := step.power) is not None:
            sides = whole(power.outer, "outer", free), whole(power.inner, "inner")
            routine, parts = "_run_down_power", [*sides, str(power.exponent), *parts]
        loops = [f"for {counters[axis]} in range({self.scope.length(axis)}):" for axis in rest]
        call = f"{routine}({', '.join([column(out.name, out.axes), ranking.name, *parts])})"
        return [*lines, *("    " * depth + line for depth, line in enumerate([*loops, call]))]


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _unbound(lines: list[str], scope: Scope) -> list[str]:
    """The kernel's variables that these statements read and do not set, in order of use."""
    nodes = list(ast.walk(ast.parse("\n".join(lines))))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    names.sort(key=lambda name: (name.lineno, name.col_offset))
    return list(dict.fromkeys(n.id for n in names if scope.holds(n.id) and n.id not in assigned))
