"""Puts each part that is read only once back into the formula that reads it."""

from collections import Counter
from collections.abc import Collection

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Operation, Value
from derive.codegen.passes.table import OperationTable, needed
from derive.core.variable import Var

# A formula with more operations than this is not made longer still.
_LONG = 14


def inlined(table: OperationTable, roots: Collection[Var]) -> dict[Value, Operation]:
    """The operations that `roots` need."""
    operations = needed(table.operations, roots)
    readers: dict[Var, Operation] = {}
    reads: Counter[Var] = Counter(roots)
    for operation in dict.fromkeys(operations.values()):
        for formula in operation.formulas_read:
            reads.update(x for x in sp.preorder_traversal(formula) if isinstance(x, Value))
        readers |= dict.fromkeys(operation.operands, operation)
    formulas: dict[Value, Expr] = {}
    kept: dict[Value, Operation] = {}
    rewritten: dict[Operation, Operation] = {}
    for value, operation in operations.items():
        if operation not in rewritten:
            rewritten[operation] = operation.rewritten(lambda part: part.xreplace(formulas))
        new = rewritten[operation]
        once = value in table.optional and reads[value] == 1 and value not in roots
        if once and isinstance(new, ir.Map) and _fits(new, readers[value]):
            formulas[value] = new.formula
        else:
            kept[value] = new
    return kept


def _fits(part: ir.Map, reader: Operation) -> bool:
    """Whether the reader would do no more work, and stay readable."""
    if isinstance(reader, ir.Solve | ir.Average | ir.Polynomials):
        return True
    if sp.count_ops(part.formula) > _LONG and not isinstance(reader, ir.Fold):
        return False
    if isinstance(reader, ir.Contract):
        return False
    if isinstance(reader, ir.Overwrite):
        return bool(part.target.axes)
    if not part.target.axes:
        return not reader.indices or not part.formula.has(sp.Function)
    return part.target.axes == reader.indices or isinstance(reader, ir.Running)
