"""Which of an export's results are gradients of its first."""

from derive.core.entries import Export
from derive.core.nodes import Slope
from derive.core.variable import Var

AND_GRAD = "_and_grad"


def gradient_inputs(export: Export) -> tuple[Var, ...]:
    """For an `X_and_grad` that returns a scalar and its gradients, the input that each is in."""
    value, *gradients = export.results
    if not export.name.endswith(AND_GRAD) or value.axes:
        return ()
    slopes = [gradient.definition for gradient in gradients]
    for slope in slopes:
        if not isinstance(slope, Slope) or slope.along is not None:
            return ()
        if slope.args[0] != value or slope.args[1] not in export.arguments:
            return ()
    return tuple(slope.args[1] for slope in slopes)


def gradient_input(export: Export) -> Var | None:
    """The same, where there is exactly one."""
    inputs = gradient_inputs(export)
    return inputs[0] if len(inputs) == 1 else None
