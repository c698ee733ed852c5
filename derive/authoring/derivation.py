"""The builder of a derivation. It checks what the author typed, and computes nothing."""

import copy
import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from types import MappingProxyType
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.authoring.axes import Axis, Batch, Grid, declared_range, ordered_axis, widened
from derive.authoring.chance import declared, refuse_inexact_support
from derive.authoring.checker import Checker, listed
from derive.authoring.dimensions import dimensions_of
from derive.authoring.display import Display
from derive.authoring.distribution import Distribution, law_of
from derive.authoring.exact import without_floats
from derive.authoring.exports import checked_export, with_gradients
from derive.authoring.operators import partial
from derive.authoring.recurrences import StepBuilder
from derive.authoring.shapes import Arranged, merged, shape_of
from derive.calculus.indexing import unused
from derive.core import indices
from derive.core.entries import Claim, Entry, Equation, Export, Table, Text
from derive.core.errors import DerivationError, caller
from derive.core.graph import Graph
from derive.core.matrices import ArrayRoot, Optimum
from derive.core.names import check_label, check_name, check_tex
from derive.core.nodes import Argmax, Root, Slope, Stopped
from derive.core.record import Record
from derive.core.symbols import (
    Array,
    Choice,
    ChoiceColumn,
    Column,
    Given,
    Index,
    Quantity,
    Vector,
    bounds,
)
from derive.core.variable import Owner, Structure, Var

_RELATIONS = ("=", "<", "<=", ">", ">=")


class Derivation:
    """All of `derive.Derivation` but its `check`, which needs the engine."""

    def __init__(self, name: str, *, strict: bool = False) -> None:
        self.name = check_name(name)
        self._strict = strict
        self._display = Display(self._record)
        self._owner = Owner(self.name, self._display.one)
        self._checked = Checker(self._owner)
        self._features = indices.Axis("#features", "a", owner=self._owner, hidden=True)
        self._features.twin("b")
        self._where = caller()
        self._names: dict[str, Any] = {}
        self._inputs: list[Var] = []
        self._ranges: list[indices.Range] = []
        self._entries: list[Entry] = []
        self._exports: dict[str, Export] = {}
        self._examples: list[tuple[Equation, dict[Var, Any]]] = []
        self._graph = Graph()

    def given(
        self,
        name: str,
        domain: sp.Set = S.Reals,
        *,
        tex: str | None = None,
        note: str = "",
        default: Any = None,
    ) -> Given:
        """A scalar input. The ends of its domain may be earlier inputs."""
        given = self._input(Given, name, domain, tex, note)
        if default is not None:
            given.default = self._checked.expression(default)
            if not given.default.is_Rational or given.domain.contains(given.default) is S.false:
                raise DerivationError(f"the default of '{name}' must be a number in {domain}")
        return given

    def vector(self, name: str, *, tex: str | None = None, note: str = "") -> Vector:
        """A vector input, such as the weights of a linear model."""
        vector = self._input(Vector, name, S.Reals, tex, note)
        vector.axes = frozenset({self._features})
        return vector

    def batch(
        self,
        name: str,
        *,
        tex: str | None = None,
        index: str | None = None,
        member: str = "@",
        size: str | None = None,
    ) -> Batch:
        """A batch of samples. The keywords only say how it is printed."""
        return Batch(self, self._range(name, tex, index, "inl", size, check_tex(member), True))

    def axis(
        self,
        name: str,
        *,
        index: str | None = None,
        size: str | None = None,
        tex: str | None = None,
    ) -> Axis:
        """An index range of symbolic size, such as the classes. The keywords say how it prints."""
        return Axis(self, self._range(name, tex, index, "kacdefgh", size, "@", False))

    def array(
        self,
        name: str,
        axes: Sequence[Axis],
        domain: sp.Set | Structure = S.Reals,
        *,
        masked: bool = False,
        tex: str | None = None,
        note: str = "",
    ) -> Array:
        """An input with a number for each combination of indices, with dimensions in that order.

        With `masked`, an entry may be -inf.
        """
        if masked and (not isinstance(domain, sp.Interval) or domain.start != -sp.oo):
            raise DerivationError(f"'{name}' is masked, so its domain can have no lower end")
        array = self._array((Array, Column), name, axes, domain, tex, note)
        if masked:
            array.masked = True
        return array

    def choice(
        self,
        name: str,
        axes: Sequence[Axis],
        among: Axis,
        *,
        ignore: int | None = None,
        tex: str | None = None,
        note: str = "",
    ) -> Choice:
        """A position on `among` for each combination of indices. An entry may also be `ignore`."""
        if ignore is not None and (isinstance(ignore, bool) or not isinstance(ignore, Integral)):
            raise DerivationError(f"ignore is a whole number such as -100, not {ignore!r}")
        base = declared_range(among, self, "a choice").axis.base
        domain = sp.Interval(min(0, int(ignore or 0)), sp.oo)
        choice = self._array((Choice, ChoiceColumn), name, axes, domain, tex, note)
        choice.among = base
        if ignore is not None:
            choice.ignore = int(ignore)
        return choice

    def _array(
        self,
        kinds: tuple[type, type],
        name: str,
        axes: Sequence[Axis],
        domain: sp.Set | Structure,
        tex: str | None,
        note: str,
    ) -> Any:
        """An input of the first kind, or of the second if it is a column of a batch."""
        order = tuple(declared_range(axis, self, "an array").axis for axis in listed(axes))
        if not order:
            raise DerivationError("an array needs an axis; declare a scalar with d.given")
        if len(order) > 1 and order[-1] is order[-2]:
            order = (*order[:-1], unused(order[-1], order))
            order[-1].base.in_matrices = True
        if len(set(order)) < len(order):
            raise DerivationError(
                "only the last two axes of an array can be the same; use axis.twin() for another"
            )
        structure, domain = _structure(domain, name, order)
        is_column = len(order) == 1 and order[0].of_samples and order[0].base is order[0]
        array = self._input(kinds[is_column], name, widened(domain), tex, note)
        array.axes, array.order, array.structure = frozenset(order), order, structure
        if is_column:
            array.range = order[0].whole
        return array

    def random(
        self, name: str, law: Distribution, *, tex: str | None = None, note: str = ""
    ) -> Given | Array:
        """A random variable. It has an independent entry for each index of the law's parameters."""
        own = law_of(law, "d.random")
        for parameter in own.parameters:
            self._checked.expression(parameter)
        return declared(own, lambda kind, domain: self._input(kind, name, domain, tex, note))

    def grid(self, name: str, points: Given) -> Grid:
        """The whole numbers 1 to `points`, with `index` printed as `name`."""
        if not isinstance(points, Given) or points.domain != S.Naturals:
            raise DerivationError("a grid's size must be an input whose domain is Naturals")
        axis = indices.Axis(
            check_name(name), name, owner=self._owner, of_samples=True, points=points
        )
        grid = Grid(self, axis.whole)
        axis.whole.index = grid._declare(Index, name, S.Naturals, "@", "")
        self._ranges.append(axis.whole)
        return grid

    def let(self, name: str, formula: Any, **options: Any) -> Quantity:
        """Name a formula. Options: tex, note, label, args, by, layout, domain, floor and steps."""
        return self._quantity(name, formula, **options)

    def recurrence(
        self,
        name: str,
        axis: Axis,
        *,
        start: Any,
        step: Callable[[Any], Any],
        reverse: bool = False,
        **options: Any,
    ) -> Quantity:
        """Name the array that is `start` at the first position, and then `step(before)`.

        Both see other arrays at the current position. Options: tex, note, label and domain.
        """
        if unknown := sorted(options.keys() - {"tex", "note", "label", "domain"}):
            raise DerivationError(f"a recurrence takes no {unknown[0]}=")
        declared_range(axis, self, "a recurrence")
        parts = check_name(name), ordered_axis(axis, "a recurrence"), step
        builder = StepBuilder(*parts, self._checked, self._graph, self._undoing())
        axes = [members.axis for members in self._ranges if members.points is None]
        node = builder.recurrence(start, -1 if reverse else 1, axes)
        return builder.closed(node, self._quantity(name, node, **options))

    def diff(
        self,
        name: str,
        of: Any,
        wrt: Expr,
        *,
        along: Var | None = None,
        within: Batch | None = None,
        **options: Any,
    ) -> Quantity:
        """Name a derivative. In an array it is taken entry by entry, and at a twin in full."""
        self._checked.expression(of)
        quantity = self.let(name, partial(of, wrt, along), **options)
        if within is not None and (
            not isinstance(within, Batch) or within._range.axis not in quantity.axes
        ):
            raise DerivationError("within takes a class of the batch that the derivative is in")
        quantity.within = None if within is None else within._range
        return quantity

    def root(
        self, name: str, unknown: Given | Array, left: Any, right: Any, **options: Any
    ) -> Quantity:
        """Name the value of `unknown` at which `left` equals `right`."""
        residual = self._checked.expression(left) - self._checked.expression(right)
        self._need_unknown(unknown, residual)
        if not unknown.axes:
            return self._quantity(name, Root(residual, unknown), **options)
        self._order_of(left, right)
        if self._graph.axes(residual) != unknown.axes:
            raise DerivationError(
                f"the equation for '{unknown}' must have its axes, {shape_of(unknown)}, "
                f"and it has {shape_of(residual)}"
            )
        return self._quantity(name, _like(ArrayRoot(residual, unknown), unknown), **options)

    def argmax(
        self,
        name: str,
        unknown: Given | Array,
        objective: Any,
        over: Sequence[Given | Array],
        *,
        subject_to: Sequence[Any] = (),
        **options: Any,
    ) -> Quantity:
        """Name the value of `unknown` where `objective` is largest over the inputs in `over`."""
        objective = self._checked.expression(objective)
        constraints = [self._checked.constraint(each) for each in listed(subject_to)]
        for parameter in over:
            self._need_unknown(parameter, sp.Tuple(objective, *constraints))
        if unknown not in over:
            raise DerivationError(f"'{unknown}' must be one of the inputs in over=[...]")
        unknowns = sp.Tuple(*over), list(over).index(unknown)
        if not constraints and not any(var.axes for var in over):
            node = Argmax(objective, *unknowns)
        elif self._graph.axes(objective):
            raise DerivationError("the objective must be a scalar; take a sum over its indices")
        else:
            node = _like(Optimum(sp.Tuple(objective, *constraints), *unknowns), unknown)
        return self._quantity(name, node, domain=unknown.structure or unknown.domain, **options)

    def claim(
        self,
        name: str,
        left: Any,
        right: Any,
        *,
        relation: str = "=",
        at: Mapping[Var, Any] | None = None,
        for_all: Sequence[Quantity] = (),
        by: Sequence[Any] = (),
        numeric: bool = False,
        label: str | None = None,
        note: str = "",
        steps: bool = True,
    ) -> Claim:
        """State a relation. With `numeric`, agreement at test points may stand in for a proof."""
        if relation not in _RELATIONS:
            raise DerivationError(f"relation must be one of {', '.join(_RELATIONS)}")
        if not all(isinstance(self._checked.expression(free), Quantity) for free in for_all):
            raise DerivationError("for_all takes named quantities; inputs are free already")
        claim = Claim(
            check_name(name),
            self._checked.expression(left),
            self._checked.expression(right),
            relation,
            self._checked.assignments(at or {}),
            tuple(for_all),
            self._checked.steps(by),
            numeric,
            check_label(label),
            str(note),
            caller(),
            self._owner,
            _shows_steps(steps),
            self._order_of(left, right),
        )
        refuse_inexact_support(claim, self._graph)
        self._add(claim)
        return claim

    def export(
        self,
        name: str,
        arguments: Sequence[Var],
        results: Sequence[Quantity],
        *,
        note: str = "",
        requires: Sequence[Quantity | Batch] = (),
        constant: bool = False,
        wrt: Sequence[Var] = (),
    ) -> None:
        """Ask for a generated function of these inputs that returns these named quantities.

        It also refuses input that leaves a class in `requires` empty, or a quantity in there
        outside its domain. With `constant`, PyTorch and JAX treat its results as constants;
        otherwise they refuse to differentiate it unless its gradient is exported. `wrt` lists the
        arguments that `X_loss_and_grad` returns gradients in.
        """
        if check_name(name) in self._exports:
            raise DerivationError(f"'{name}' is already exported, at {self._exports[name].where}")
        required = tuple(r._range if isinstance(r, Axis) else r for r in listed(requires))
        parts = listed(arguments), listed(results), required, listed(wrt)
        for symbol in (*parts[0], *parts[1], *parts[3]):
            self._checked.expression(symbol)
        self._exports[name] = checked_export(name, *parts, str(note), bool(constant), self._graph)

    def text(self, text: str = "", *, heading: str | None = None) -> None:
        """Prose for the LaTeX section. `{name}` prints a symbol, `{@name}` cites its equation."""
        self._entries.append(Text(" ".join(str(text).split()), heading, caller()))

    def latex(self, text: str = "", *, heading: str | None = None) -> None:
        """Prose that is LaTeX already. `<<name>>` prints a symbol, and `<<@name>>` cites."""
        self._entries.append(
            Text(inspect.cleandoc(_as_latex(text)), heading and _as_latex(heading), caller(), True)
        )

    def table(
        self,
        name: str,
        columns: Mapping[str, Any],
        rows: Sequence[Mapping[Var, Any]],
        *,
        caption: str = "",
        label: str | None = None,
    ) -> None:
        """A table for the LaTeX section: scalar formulas, computed at each row's values."""
        formulas = tuple(
            (title, self._checked.expression(formula)) for title, formula in columns.items()
        )
        values, text = tuple(map(self._checked.assignments, rows)), " ".join(str(caption).split())
        table = Table(check_name(name), formulas, values, caller(), text, check_label(label))
        self._entries.append(self._register(name, table))

    def example(self, equation: Equation, values: Mapping[Var, Any]) -> None:
        """Add a test point for an equation. Inputs that it leaves out get ordinary values."""
        if not any(equation is entry for entry in self._equations()):
            raise DerivationError(f"an example is for a named quantity or claim, not {equation!r}")
        self._examples.append((equation, self._checked.assignments(values)))

    def _undoing(self) -> Callable[[], None]:
        """A function that takes back all that is declared from now on."""
        keys = ("_names", "_inputs", "_ranges", "_entries", "_exports", "_examples")
        kept = {key: copy.copy(getattr(self, key)) for key in keys}
        return lambda: vars(self).update({key: copy.copy(x) for key, x in kept.items()})

    def _equations(self) -> list[Equation]:
        return [entry for entry in self._entries if isinstance(entry, Quantity | Claim)]

    def _record(self) -> Record:
        return Record(
            self._owner,
            self._strict,
            self._where,
            MappingProxyType(dict(self._names)),
            tuple(self._inputs),
            tuple(self._ranges),
            tuple(self._entries),
            MappingProxyType(dict(self._exports)),
            tuple(self._examples),
            self._graph,
        )

    def _repr_latex_(self) -> str:
        return self._display.everything()

    def __repr__(self) -> str:
        return f"<Derivation {self.name}: {len(self._equations())} equations>"

    def _range(
        self,
        name: str,
        tex: str | None,
        index: str | None,
        letters: str,
        size: str | None,
        member: str,
        of_samples: bool,
    ) -> indices.Range:
        taken = {other.axis.letter for other in self._ranges}
        axis = indices.Axis(
            check_name(name),
            check_tex(index) or next((c for c in letters if c not in taken), letters[0]),
            owner=self._owner,
            tex=check_tex(tex),
            member=member,
            size_tex=check_tex(size) or None,
            of_samples=of_samples,
        )
        self._ranges.append(self._register(name, axis.whole))
        return axis.whole

    def _gradient(self, loss: Quantity, wrt: Var, where: str) -> Quantity:
        """The author's gradient, or else one that is verified but not printed."""
        for entry in self._equations():
            if isinstance(entry, Quantity) and entry.definition == Slope(loss, wrt):
                return entry
        taken = {name.casefold() for name in self._names}
        name = f"{loss.name}_grad"
        name += f"_{wrt.name}" * (name.casefold() in taken)
        while name.casefold() in taken:
            name += "_"
        gradient = self.diff(name, loss, wrt)
        gradient.where, gradient.shown = where, False
        return gradient

    def _register(self, name: str, item: Any) -> Any:
        if name in self._names:
            first = getattr(self._names[name], "where", None)
            place = f", at {first}" if isinstance(first, str) else ""
            raise DerivationError(f"the name '{name}' is already taken{place}")
        self._names[name] = item
        return item

    def _add(self, equation: Equation) -> None:
        for other in self._equations():
            if other.name != equation.name and other.name.casefold() == equation.name.casefold():
                raise DerivationError(
                    f"'{equation.name}' and '{other.name}' differ only in case, "
                    "so their files would collide on macOS and Windows"
                )
            if equation.label is not None and other.label == equation.label:
                raise DerivationError(f"the label '{other.label}' is already on '{other.name}'")
        self._entries.append(self._register(equation.name, equation))

    def _symbol(
        self, kind: type[Any], name: str, domain: Any, tex: str | None, note: str, **facts: bool
    ) -> Any:
        if not isinstance(domain, sp.Set):
            raise DerivationError(f"a domain is a SymPy set such as Interval(0, 1), not {domain!r}")
        domain = without_floats(domain)
        for end in bounds(domain)[:2]:
            self._checked.expression(end)
        var = kind(check_name(name), **bounds(domain).facts | facts)
        var.owner, var.domain, var.where = self._owner, domain, caller()
        var.tex, var.note = check_tex(tex), str(note)
        return var

    def _input(self, *details: Any, **facts: Any) -> Any:
        var = self._symbol(*details, **facts)
        self._inputs.append(self._register(var.name, var))
        return var

    def _quantity(
        self,
        name: str,
        formula: Any,
        *,
        tex: str | None = None,
        note: str = "",
        label: str | None = None,
        args: Sequence[Var] = (),
        by: Sequence[Any] = (),
        layout: Any = None,
        domain: sp.Set | Structure | None = None,
        floor: Given | None = None,
        steps: bool = True,
    ) -> Quantity:
        definition, facts = self._checked.expression(formula), {}
        shape = shape_of(sp.sympify(formula))
        structure, domain = _structure(domain, name, shape.axes)
        if domain is None:
            signs = (sign for sign in ("positive", "nonnegative") if _has(definition, sign))
            facts = dict.fromkeys(signs, True)
        quantity = self._symbol(
            Quantity, name, S.Reals if domain is None else domain, tex, note, **facts
        )
        quantity.conditional = quantity.domain != S.Reals or structure is not None
        quantity.definition, quantity.axes = definition, self._graph.axes(definition)
        quantity.order, quantity.structure = dimensions_of(definition, self._graph), structure
        quantity.arrangement = shape if shape.axes[1:] else None
        quantity.order = shape.axes if shape.is_stated or structure else quantity.order
        quantity.label, quantity.steps = check_label(label), self._checked.steps(by)
        quantity.parameters = tuple(self._checked.expression(argument) for argument in listed(args))
        quantity.layout = None if layout is None else self._checked.expression(layout)
        if floor is not None and (
            not isinstance(floor, Given)
            or floor.default != 0
            or not quantity.is_positive
            or quantity.axes
        ):
            raise DerivationError(
                "a floor is an input with default=0, on a scalar whose domain is positive"
            )
        quantity.floor, quantity.shows_steps = floor, _shows_steps(steps)
        self._add(quantity)
        return quantity

    @staticmethod
    def _order_of(*sides: Any) -> tuple[indices.Axis, ...]:
        shapes = [shape_of(sp.sympify(side)) for side in sides]
        shape = merged(shapes, frozenset(axis for each in shapes for axis in each.axes))
        return shape.axes

    def _need_unknown(self, unknown: Var, formula: Expr) -> None:
        is_input = type(unknown) in (Given, Array, Column, Vector)
        if not is_input or unknown not in self._graph.reach(formula):
            raise DerivationError(
                f"the unknown '{unknown}' must be a d.given or an array in the formula"
            )
        stops = self._graph.behind(formula).atoms(Stopped)
        if any(unknown in self._graph.reach(stop) for stop in stops):
            raise DerivationError(f"a search moves '{unknown}', so stop_gradient cannot hold it")


def record_of(derivation: Derivation) -> Record:
    """The frozen record, with the exports and gradients that the author's exports imply."""
    finished = copy.copy(derivation)  # in a notebook, the author goes on with the original
    finished._names, finished._entries = dict(derivation._names), list(derivation._entries)
    named = [entry for entry in finished._entries if isinstance(entry, Quantity)]
    exports = with_gradients(finished._exports, finished._gradient, named)
    return dataclasses.replace(finished._record(), exports=MappingProxyType(exports))


def _like(search: Expr, unknown: Var) -> Expr:
    return Arranged.of(search, unknown.dimensions[:-2], unknown.dimensions[-2:])


def _structure(
    domain: Any, name: str, axes: Sequence[indices.Axis]
) -> tuple[Structure | None, Any]:
    """The domain of a matrix, and that of its entries."""
    if not isinstance(domain, Structure):
        return None, domain
    if len(axes) < 2 or axes[-1].base is not axes[-2].base:
        raise DerivationError(f"'{name}' is no square matrix, so it cannot be {domain.value}")
    axes[-1].base.in_matrices = True
    return domain, S.Reals


def _shows_steps(steps: Any) -> bool:
    if not isinstance(steps, bool):
        raise DerivationError("steps is True or False; the steps of a proof go in by=[...]")
    return steps


def _as_latex(text: Any) -> str:
    # What Python makes of \\alpha, \\beta, \\frac, \\text or \\rho in a string that is not raw.
    if re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f]|\r(?!\n)|(?<=[^\t\n])\t[a-z]", str(text)):
        raise DerivationError('the LaTeX holds a control character; write it as r"..."')
    return str(text)


def _has(expr: Expr, sign: str) -> bool:
    # SymPy takes a Limit's direction for a symbol, and guesses an Integral's sign numerically.
    return not expr.has(sp.Limit, sp.Integral) and bool(getattr(expr, f"is_{sign}"))
