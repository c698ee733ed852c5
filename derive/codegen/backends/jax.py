"""The JAX target."""

from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from derive.codegen.backends.framework import Framework
from derive.codegen.backends.target import SHARED, SPECIAL, Caller, Route
from derive.codegen.ir import Program, ResultShape
from derive.codegen.python.dialect import Dialect
from derive.core.entries import Export
from derive.core.exports import AND_GRAD


class Jax(Framework):
    name = "jax"
    runtime = (
        *SHARED,
        *SPECIAL,
        "numpy/primitives.py",
        "formulas.py",
        *(
            f"jax/{part}.py"
            for part in (
                "primitives",
                "tensors",
                "loops",
                "rounds",
                "kernels",
                "factorising",
                "evaluation",
                "autodiff",
            )
        ),
    )
    compiles_each_shape = True
    scalar_type = "float | jax.Array"
    result_types: ClassVar[Mapping[ResultShape, str]] = dict.fromkeys(ResultShape, "jax.Array")
    # XLA takes subnormal numbers for zero, which shows in results up to 2**52 times their size.
    tiny = 2.0**-970

    def dialect(self, program: Program) -> Dialect:
        return Dialect("jnp.{}".format, barrier="_as_written", masks=True)

    def compiles_slowly(self, module: ModuleType) -> bool:
        """XLA takes seconds over quadrature, and the incomplete gamma and beta functions."""
        return hasattr(module, "_tail_rule") or hasattr(module, "_refined")

    def routes(self, module: ModuleType, export: Export) -> list[Route]:
        import jax  # only now, since workers cannot be forked after it

        def calling(function: Callable[[Mapping[str, Any]], Any], x64: bool) -> Caller:
            def call(arguments: Mapping[str, Any]) -> list[Any]:
                with jax.enable_x64(x64):
                    return [np.asarray(x) for x in function(arguments)]

            return call

        direct = partial(self.results, module, export)
        routes = [
            Route(calling(direct, x64=True)),
            Route(calling(direct, x64=False), "in float32", single=True),
        ]
        if traced := _under_jit_and_grad(module, export):
            routes.append(
                Route(calling(traced, False), "under jit and grad", single=True, brief=True)
            )
        return routes


def _under_jit_and_grad(module: ModuleType, export: Export) -> Callable[[Any], Any] | None:
    """The results of `X_and_grad`, as a training step gets them from `X`."""
    import jax

    name = export.name.removesuffix(AND_GRAD)
    formula = vars(module)["_FORMULAS"].get(name)
    if not formula or formula.twin != export.name or formula.elementwise or formula.outputs[0].axes:
        return None
    rules = ((k, rule) for (_, k), rule in formula.rules.items() if rule.function == export.name)
    trained = {rule.place: formula.inputs[k].name for k, rule in rules}
    if trained.keys() != {*range(1, len(export.results))}:
        return None

    @partial(jax.jit, static_argnums=1)
    def step(given: dict[str, Any], whole: tuple[tuple[str, int], ...]) -> list[Any]:
        def loss(moving: dict[str, Any]) -> Any:
            return getattr(module, name)(**given | dict(whole) | moving)

        value, slopes = jax.value_and_grad(loss)({key: given[key] for key in trained.values()})
        return [value, *(slopes[trained[place]] for place in sorted(trained))]

    def call(arguments: Mapping[str, Any]) -> list[Any]:
        whole = {key: x for key, x in arguments.items() if isinstance(x, int)}
        return step({key: x for key, x in arguments.items() if key not in whole}, (*whole.items(),))

    return call


TARGET = Jax()
