"""One compiled function: what Python calls, its kernel, and what explains a refusal.

Plain arrays go straight to the kernel, which only tells whether they are fit. The array back end's
checks run for any other argument and after a refusal, so the messages are the same as there.
"""

from dataclasses import dataclass

from derive.codegen import ir
from derive.codegen.backends.loops.arguments import is_plain, made_plain, prologue
from derive.codegen.backends.loops.kernel import KernelPrinter
from derive.codegen.backends.loops.scope import Scope, Store, indented, shape
from derive.core.indices import Axis
from derive.core.variable import Var


@dataclass(frozen=True)
class Definition:
    """A private function, whose parameters are all of type Any."""

    name: str
    parameters: list[str]
    body: list[str]
    returns: str = "Any"


@dataclass(frozen=True)
class Compiled:
    """`body` is the public function's, up to its `results`. The `routines` are a kernel's parts."""

    body: list[str]
    results: list[str]
    kernel: Definition
    routines: list[Definition]


def compiled(program: ir.Program, checks: list[str], shared: list[Definition]) -> Compiled:
    """`checks` are the array back end's statements, which leave each argument an array.

    `shared` are the module's functions that check and refuse. This one's are added if they are new.
    """
    maker = _Elementwise if ir.ResultShape.ELEMENTWISE in program.shapes else _Function
    return maker(program, shared).compiled(checks)


class _Function:
    def __init__(self, program: ir.Program, shared: list[Definition]) -> None:
        self.program, self.scope, self.shared = program, Scope(program), shared
        self.arguments = [*program.export.arguments, *program.export.floors]
        self.name = f"_{program.export.name.lstrip('_')}"
        self.steps, self.results = _with_own_results(program)
        self.scalars = [value for value in self.results if not value.axes]
        self.printer = KernelPrinter(self.scope, self.name, self._leave, self.results)

    def _leave(self, code: int | str, numbers: list[str]) -> list[str]:
        fault = [f"{code}.0" if isinstance(code, int) else code, *numbers, *["0.0"] * 3][:4]
        return [self._return(f"({', '.join(fault)})", ["0.0"] * len(self.scalars))]

    def _return(self, fault: str, values: list[str]) -> str:
        return f"return {', '.join([fault, *values])}" if values else f"return {fault}"

    def compiled(self, checks: list[str]) -> Compiled:
        program, scope = self.program, self.scope
        names, fault = [var.name for var in self.arguments], scope.own("fault")
        listed, given = ", ".join(names), self._given()
        body = [f"{name} = {var.name}" for var, name in given.items()]
        checking = []
        if names:
            returned = f"return {', '.join(map(made_plain, self.arguments))}"
            types = ", ".join("Array" if var.axes else "Any" for var in self.arguments)
            types = f"tuple[{types}]" if names[1:] else types
            checking = [f"{listed} = {self._share('arguments', names, [*checks, returned], types)}"]
            body += [
                f"if not ({' and '.join(map(is_plain, self.arguments))}):",
                *indented(checking),
            ]
        outputs, texts = [], []
        for value, quantity, like in zip(
            self.results, program.export.results, program.likes, strict=True
        ):
            name = scope.named(value)
            texts.append(f"_returned({name}, {given[like]}, {like})" if like in given else name)
            if value.axes:
                body.append(self._output(value, quantity.dimensions, like))
                outputs.append(name)
        kernel = Definition(f"{self.name}_kernel", [*names, *outputs], self._kernel())
        passed = [var.name if var.axes else f"float({var.name})" for var in self.arguments]
        call = f"_run({', '.join([kernel.name, *passed, *outputs])})"
        received = ", ".join([fault, *map(scope.named, self.scalars)])
        body += [f"{received} = {call}", f"if {fault}[0]:"]
        body.append(f"    {self._share('refusal', [fault, *names], [*checking, *self._refusal()])}")
        routines = [Definition(*routine) for routine in self.printer.routines]
        return Compiled(body, texts, kernel, routines)

    def _share(
        self, role: str, parameters: list[str], body: list[str], returns: str = "Any"
    ) -> str:
        """A call of the function that has this body."""
        own = Definition(f"{self.name}_{role}", parameters, body, returns)
        found = next((x for x in self.shared if (x.parameters, x.body) == (parameters, body)), own)
        self.shared += [own] * (found is own)
        return f"{found.name}({', '.join(parameters)})"

    def _given(self) -> dict[Var, str]:
        """The arguments that a result takes its shape and dtype from, as the caller gave them."""
        pairs = zip(self.results, self.program.likes, strict=True)
        likes = [like for value, like in pairs if like is not None and value.axes]
        return {like: self.scope.name((like, "given"), f"given_{like.name}") for like in likes}

    def _output(self, value: Var, dimensions: tuple[Axis, ...], like: Var | None) -> str:
        """What is written once and never read is rounded to the caller's dtype at once."""
        scope, steps = self.scope, list(ir.walk(self.steps))
        name = scope.named(value)
        scope.stores[value] = Store(name, dimensions)
        maker = next(step for step in steps if value in step.targets)
        is_final = isinstance(maker, ir.Map | ir.Overwrite | ir.Polynomials)
        is_final &= not any(value in step.operands for step in steps)
        if isinstance(maker, ir.Map | ir.Overwrite):
            scope.watched.add(value)
        if like is not None and is_final:
            return f"{name} = np.empty({like.name}.shape, {like.name}.dtype)"
        return f"{name} = np.empty({shape(map(scope.length, dimensions))})"

    def _kernel(self) -> list[str]:
        scope = self.scope
        leave, count = self._leave(scope.fault(""), []), scope.own("undefined")
        steps = self.printer.program(self.steps)
        lines = [*prologue(self.program, scope, leave), *[f"{count} = 0"] * bool(scope.watched)]
        lines += steps
        vouched = {s.target for s in self.steps if isinstance(s, ir.Polynomials)} | scope.watched
        tests = [count] * bool(scope.watched)
        for value in (value for value in self.results if value not in vouched):
            name = scope.stores[value].name
            has_nan = f"not _all_between({name}, -math.inf, math.inf)"
            tests.append(has_nan if value.axes else f"math.isnan({name})")
        if tests:
            lines += [f"if {' or '.join(tests)}:", *indented(leave)]
        return [*lines, self._return("_NO_FAULT", [scope.stores[x].name for x in self.scalars])]

    def _refusal(self) -> list[str]:
        """For arguments that are fit. A fault with no statement of its own is NaN."""
        lines = []
        for code, statement in enumerate(self.scope.faults, 1):
            if statement:
                lines += [f"if {self.scope.own('fault')}[0] == {code}:", f"    {statement}"]
        return [*lines, "raise ValueError(_UNDEFINED)"]


class _Elementwise(_Function):
    """The program is for one entry, and the kernel maps it over arguments that broadcast."""

    def compiled(self, checks: list[str]) -> Compiled:
        scope, names = self.scope, [var.name for var in self.arguments]
        outputs, i = list(map(scope.named, self.results)), scope.own("i")
        share, shares = scope.own("share"), scope.own("shares")
        first, last, common = scope.own("first"), scope.own("last"), scope.own("common")
        entries = [scope.name((var, "entry"), f"{var.name}_{i}") for var in self.arguments]
        arrays = [scope.name((x, "array"), f"{scope.named(x)}_values") for x in self.results]
        scope.stores |= {var: Store(x) for var, x in zip(self.arguments, entries, strict=True)}
        loop = [f"{x} = _entry({name}, {i})" for x, name in zip(entries, names, strict=True)]
        loop += self.printer.program(self.steps)
        loop += [f"{array}[{i}] = {x}" for array, x in zip(arrays, outputs, strict=True)]
        size, parameters = f"len({arrays[0]})", [*names, *arrays]
        span = [f"{first}, {last} = _span({share}, {shares}, {size})"]
        span += [f"for {i} in range({first}, {last}):", *indented(loop)]
        routine = Definition(f"{self.name}_pass", [share, shares, *parameters], span)
        call = f"{routine.name}({', '.join(routine.parameters)})"
        lines = [
            f"{shares} = _shares({size}, 1)",
            f"for {share} in prange({shares}):",
            f"    {call}",
        ]
        kernel = Definition(f"{self.name}_kernel", parameters, lines)
        body = [
            *checks,
            f"{common} = np.broadcast_shapes({', '.join(f'{x}.shape' for x in names)})",
        ]
        body += [f"{array} = np.empty(math.prod({common}))" for array in arrays]
        passed = [f"_flattened({name}, {common})" for name in names]
        body.append(f"_run({', '.join([kernel.name, *passed, *arrays])})")
        routines = [*(Definition(*own) for own in self.printer.routines), routine]
        return Compiled(body, [f"_unflattened({x}, {common})" for x in arrays], kernel, routines)


def _with_own_results(program: ir.Program) -> tuple[list[ir.Operation], list[Var]]:
    """Each result is a value of its own, so one that is an argument, or given twice, is copied."""
    steps, results = list(program.steps), list[Var]()
    for value, quantity in zip(program.results, program.export.results, strict=True):
        if not isinstance(value, ir.Value) or value in results:
            copy = ir.Value(quantity.name)
            copy.hint, copy.axes = quantity.name, value.axes
            steps.append(ir.Map(copy, value))
            value = copy
        results.append(value)
    return steps, results
