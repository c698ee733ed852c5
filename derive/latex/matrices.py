"""Prints matrix notation."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.core.matrices import OfMatrix
from derive.core.nodes import Total
from derive.latex.algebra import AlgebraPrinter
from derive.latex.breaking import plain
from derive.latex.fences import bracketed, is_tall, juxtaposed, subscript, transposed
from derive.printing.matrices.display import by_entries
from derive.printing.symbols import Operator, Written

_NAMES = {
    Operator.TRACE: r"\operatorname{tr}",
    Operator.DETERMINANT: r"\det",
    Operator.DIAGONAL: r"\operatorname{diag}",
}
_ONE_LETTER = (Operator.WHOLE, Operator.IDENTITY, Operator.ONES)


def in_matrix_notation(printer: AlgebraPrinter, node: OfMatrix) -> str:
    return printer(by_entries(node))


def matrix_operator(printer: AlgebraPrinter, node: Written) -> str:
    parts = node.parts
    match node.operator:
        case Operator.WHOLE:
            unshown = {position.axis: "" for position in parts[1:]}
            return replace(printer, letters=printer.letters.reading(unshown))(parts[0])
        case Operator.ENTRY:
            indices = subscript([plain(printer(position)) for position in parts[1:]])
            return f"{bracketed(printer(parts[0]), '[]')}_{indices}"
        case Operator.BRACKETS:
            return bracketed(printer(parts[0]))
        case Operator.IDENTITY:
            return r"\mathbf{I}" if "I" in printer.letters.reserved else "I"
        case Operator.ONES:
            return r"\mathbf{1}"
        case Operator.PRODUCT:
            *texts, last = (_factor(printer, part, Operator.ENTRYWISE) for part in parts)
            return juxtaposed(
                [*texts, printer(parts[-1]) if isinstance(parts[-1], Total) else last]
            )
        case Operator.ENTRYWISE:
            return r" \odot ".join(_factor(printer, part, Operator.PRODUCT) for part in parts)
        case Operator.TRANSPOSE if getattr(parts[0], "operator", None) is Operator.INVERSE:
            return printer(parts[0]).removesuffix("^{-1}") + "^{-T}"
        case Operator.TRANSPOSE:
            return transposed(_base(printer, parts[0]))
        case Operator.INVERSE:
            base = _base(printer, parts[0])
            return f"{{{base}}}^{{-1}}" if "^" in base and base[-1] != ")" else f"{base}^{{-1}}"
    text = printer(parts[0])
    inside = r"\!" * is_tall(text) + bracketed(text)
    if node.operator is not Operator.LOG_DETERMINANT:
        return _NAMES[node.operator] + inside
    inside = f" {text}" if _is_one_letter(parts[0], text) else inside
    return rf"{printer.notation.function(sp.log)}\det{inside}"


def _is_one_letter(part: Expr, text: str) -> bool:
    return getattr(part, "operator", None) in _ONE_LETTER and not is_tall(text)


def _base(printer: AlgebraPrinter, part: Expr) -> str:
    text = printer(part)
    return text if _is_one_letter(part, text) or part.is_Function else bracketed(text)


def _factor(printer: AlgebraPrinter, part: Expr, looser: Operator) -> str:
    text = printer(part)
    is_loose = part.is_Add or part.is_Mul or getattr(part, "operator", None) is looser
    return bracketed(text) if is_loose or text.startswith(r"\sum") else text
