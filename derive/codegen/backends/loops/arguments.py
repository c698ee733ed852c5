"""Whether an argument can go to a kernel as it is, and the kernel's own test of it."""

from derive.codegen import ir
from derive.codegen.backends.loops.formulas import FormulaPrinter
from derive.codegen.backends.loops.scope import Scope, indented
from derive.core.symbols import Choice, Labels, is_masked
from derive.core.variable import Var

COMPARISONS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<="}


def _types(var: Var) -> str:
    kind = "LABEL" if isinstance(var, Labels) else "WHOLE" if isinstance(var, Choice) else "REAL"
    return f"_{kind}_TYPES"


def is_plain(var: Var) -> str:
    if var.axes:
        return f"_is_plain({var.name}, {len(var.axes)}, {_types(var)})"
    return f"{'_is_count' if var.is_whole else '_is_number'}({var.name})"


def made_plain(var: Var) -> str:
    """Of an argument that has passed the array back end's checks."""
    return f"_plain({var.name}, {len(var.axes)}, {_types(var)})" if var.axes else var.name


def prologue(program: ir.Program, scope: Scope, leave: list[str]) -> list[str]:
    """Statements that `leave` unless the checks would pass. They count the positive labels too."""
    formula = FormulaPrinter(lambda var: var.name)
    counts, shapes, numbers, scans = [], [], [], []
    for check in program.checks:
        if isinstance(check, ir.Agree):
            shapes.append(f"{scope.extent(check.first)} == {scope.extent(check.second)}")
            continue
        var, limits = check.argument, {word: formula.real(end) for word, end in check.limits}
        if not var.axes:
            numbers += [f"{var.name} {COMPARISONS[word]} {end}" for word, end in limits.items()]
            numbers += [f"math.isfinite({var.name})"] * (len(limits) < 2)
            continue
        shapes.append(f"{var.name}.size > 0")
        if isinstance(var, Labels):
            counts.append(f"{scope.positives(var)} = _positives({var.name})")
            numbers.append(f"{scope.positives(var)} >= 0")
        elif isinstance(var, Choice):
            known = var.among in program.extents
            last = f"{scope.length(var.among)} - 1.0" if known else "_LARGEST"
            ignored = "" if var.ignore is None else f", {var.ignore}"
            scans.append(f"_all_between({var.name}, 0.0, {last}{ignored})")
        elif check.scan and var not in scope.watched:
            lowest = "-math.inf" if is_masked(var) else "-_LARGEST"
            low = _closed(limits.get("at_least"), limits.get("above"), lowest, "math.inf")
            high = _closed(limits.get("at_most"), limits.get("below"), "_LARGEST", "-math.inf")
            scans.append(f"_all_between({var.name}, {low}, {high})")
    tests = " and ".join([*shapes, *numbers, *scans])
    return [*counts, f"if not ({tests}):", *indented(leave)] if tests else []


def _closed(closed: str | None, strict: str | None, otherwise: str, inwards: str) -> str:
    """The last float that a limit allows."""
    return closed or (f"np.nextafter({strict}, {inwards})" if strict else otherwise)
