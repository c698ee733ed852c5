"""What the targets with automatic differentiation have in common."""

from collections.abc import Iterator, Sequence

from derive.codegen.backends.target import Target
from derive.codegen.ir import Program, Shape
from derive.codegen.python.bundling import bundle
from derive.codegen.python.wrapping import wrap
from derive.core.entries import Export
from derive.core.exports import gradient_input
from derive.core.indices import FEATURES, FEATURES_T, Axis
from derive.core.nodes import Slope
from derive.core.symbols import Column, Labels, Vector
from derive.core.variable import Var


class Framework(Target):
    """Each export is a public wrapper, a private body, and a row in a table of formulas."""

    template = "framework.py.jinja"
    footer = "formulas.py.jinja"
    array_type = "ArrayLike"
    tolerance = 1000

    def shadows(self, name: str) -> bool:
        return super().shadows(name) or bool(bundle(self.runtime, name).imports)

    def context(self, program: Program) -> list[str]:
        """What a wrapper passes on ahead of the formula's own arguments."""
        return []

    def docstring(self, program: Program, text: str) -> str:
        return text

    def wrapper(self, program: Program, record: str | None) -> str:
        """The body of the public function."""
        names = (var.name for var in _inputs(program.export))
        items = ", ".join([f'"{program.export.name}"', *self.context(program), *names])
        each = ", ".join(f"results[{k}]" for k in range(len(program.results)))
        lines = wrap("results = ", f"_call({items})", "    ")
        return "\n".join(lines + wrap("return ", f"{record}(*results)" if record else each, "    "))

    def private_signature(self, program: Program) -> str:
        elementwise = Shape.ELEMENTWISE in program.shapes
        parameters = (f"{v.name}: {self.kind(v, elementwise)}" for v in _inputs(program.export))
        text = f"_compute_{program.export.name}({', '.join(parameters)})"
        return "\n".join(wrap("def ", text, "", " -> Any:"))

    def kind(self, var: Var, elementwise: bool) -> str:
        if var.axes or elementwise:
            return "_Classes" if isinstance(var, Labels) else "_Values"
        return "int" if var.is_whole else "float"

    def row(self, program: Program, programs: Sequence[Program]) -> str:
        """The statement that enters a function in the table."""
        export = program.export
        items = [f"_compute_{export.name}", f"[{', '.join(_shapes(program))}]"]
        items += _derivatives(export, [other.export for other in programs])
        return "\n".join(
            wrap(f'_FORMULAS["{export.name}"] = ', f"_Formula({', '.join(items)})", "")
        )


def _inputs(export: Export) -> tuple[Var, ...]:
    return (*export.arguments, *export.floors)


def _shapes(program: Program) -> Iterator[str]:
    export = program.export
    for result, shape, like in zip(export.results, program.shapes, program.likes, strict=True):
        if shape is Shape.ELEMENTWISE:
            yield "..."
        elif like is not None:
            yield f'"{like.name}"'
        else:
            yield f"[{', '.join(_extent(axis, export) for axis in sorted(result.axes))}]"


def _extent(axis: Axis, export: Export) -> str:
    """The argument, and the axis of it, that is as long as this axis of a result."""
    axis = FEATURES if axis == FEATURES_T else axis
    var = next(argument for argument in export.arguments if axis in argument.axes)
    across = axis == FEATURES and isinstance(var, Vector) and var.range is not None
    return f'("{var.name}", {int(across)})'


def _derivatives(export: Export, exports: Sequence[Export]) -> Iterator[str]:
    """Derivatives are recognised by their definitions. A name alone would prove nothing."""
    if export.constant:
        yield "constant=True"
    elif (wrt := gradient_input(export)) is not None:
        yield f'wrt="{wrt.name}"'
        if not isinstance(wrt, Column):
            yield "per_sample=False"
        if products := [other for other in exports if _direction(other, export) is not None]:
            yield f'hvp="{products[0].name}"'
    elif twins := [other for other in exports if _is_twin(other, export)]:
        yield f'twin="{min(twins, key=lambda other: not other.name.startswith(export.name)).name}"'
    elif vectors := [v for other in exports if (v := _direction(export, other)) is not None]:
        yield f'vector="{vectors[0].name}"'


def _is_twin(twin: Export, export: Export) -> bool:
    same = twin.results[:1] == export.results and _inputs(twin) == _inputs(export)
    return same and not twin.constant and gradient_input(twin) is not None


def _direction(product: Export, twin: Export) -> Var | None:
    """The vector, if `product` is the derivative of `twin`'s gradient along one."""
    wrt, slope = gradient_input(twin), product.results[0].definition
    if wrt is None or len(product.results) > 1 or product.constant or not isinstance(slope, Slope):
        return None
    if slope.args[:2] != (twin.results[1], wrt) or slope.along in _inputs(twin):
        return None
    return slope.along if {*_inputs(product)} - {*_inputs(twin)} == {slope.along} else None
