"""Which of the function's parameters takes which of the export's arguments."""

import itertools
import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from derive.compare.callee import Callee, Parameters
from derive.core.entries import Export
from derive.core.errors import DerivationError
from derive.core.symbols import Choice, Labels
from derive.core.variable import Var

_DATASETS = {"dtrain", "dmatrix", "traindata", "trainset", "dataset", "evaldata"}
_ROLES = {
    "target": {"y", "ys", "ytrue", "label", "labels", "target", "targets", "endog", "truth"}
    | {"ytarget", "observed", "actual", "gt", *_DATASETS},
    "weight": {"weight", "weights", "sampleweight", "sampleweights"},
    "features": {"x", "exog", "features"},
    "prediction": {"ypred", "yhat", "yscore", "yprob", "yproba", "input", "inputs", "output"}
    | {"outputs", "pred", "preds", "predt", "prediction", "predictions", "rawprediction"}
    | {"preddecision", "logit", "logits", "score", "scores", "params"},
}
_SMALLEST_SETTING = 1e-3  # a smaller default is an epsilon


@dataclass(frozen=True)
class Wishes:
    """What the user has said of the call."""

    bind: Mapping[str, str] = field(default_factory=dict)  # a parameter's input
    fixed: Mapping[str, Any] = field(default_factory=dict)  # a parameter's or an input's value


@dataclass(eq=False)
class _Slot:
    name: str
    kind: Any
    default: Any = Parameter.empty
    of_maker: bool = False
    is_spare: bool = False  # one of `*args`

    @property
    def is_required(self) -> bool:
        return self.default is Parameter.empty and not self.is_spare


class Binding:
    """As the user says; then by name, by symbol (alpha for α), by role and by position.

    Required parameters are served first, so an option that happens to be called `labels` cannot
    take what `y_true` needs.
    """

    def __init__(
        self,
        callee: Callee,
        export: Export,
        wishes: Wishes,
        reads_dataset: bool = False,
        is_partial: bool = False,
    ) -> None:
        """If it `is_partial`, inputs may be left over."""
        self.callee, self._export = callee, export
        self._inputs = (*export.arguments, *export.floors)
        spares = len(export.arguments) + len(wishes.fixed)
        self._slots = _slots(callee.parameters, spares, False)
        self._slots += _slots(callee.maker_parameters, 0, True)
        self._given: dict[_Slot, Var] = {}
        self._fixed: dict[_Slot, Any] = {}
        self.held: dict[Var, Any] = {}  # the inputs that keep one value
        self.guessed: list[tuple[str, str]] = []  # each parameter and input that only met in order
        self._obey(wishes)
        self._match()
        self._dataset = self._find_dataset(reads_dataset)
        if not is_partial:
            self._hold_the_rest()

    def takes(self, var: Var) -> bool:
        return var in self._given.values() or (bool(self._dataset) and var == self._weights)

    @property
    def is_stretched(self) -> bool:
        """Whether an array went to an optional parameter for no better reason than order."""
        guessed = {name for name, _ in self.guessed}
        return any(
            var.axes and slot.name in guessed and slot.default is not Parameter.empty
            for slot, var in self._given.items()
        )

    def call(self, arguments: Mapping[str, Any], convert: Callable[[Any], Any]) -> Any:
        values = {slot: convert(value) for slot, value in self._fixed.items()}
        values |= {s: arguments[var.name] for s, var in self._given.items()}
        if self._dataset:
            weights = None if self._weights is None else arguments[self._weights.name]
            values[self._dataset] = Dataset(values[self._dataset], weights)
        function = self.callee.made(*self._laid_out(values, True))
        positional, keywords = self._laid_out(values, False)
        return function(*positional, **keywords)

    def __str__(self) -> str:
        def listed(of_maker: bool) -> str:
            parts = []
            for slot in (slot for slot in self._slots if slot.of_maker == of_maker):
                if slot in self._fixed or slot in self._given:
                    var = self._given.get(slot)
                    text = repr(self._fixed[slot]) if var is None else var.name
                    text = f"a dataset of {text}" if slot is self._dataset else text
                    is_plain = slot.is_spare or slot.name == text
                    parts.append(text if is_plain else f"{slot.name}={text}")
            return f"({', '.join(parts)})"

        name, method = self.callee.name, self.callee.method
        if self.callee.maker:
            name = name.removesuffix(f".{method}") + listed(True) + f".{method}" * bool(method)
        held = "".join(f", {var} held at {value:g}" for var, value in self.held.items())
        return name + listed(False) + held + "," * bool(held)

    def _laid_out(
        self, values: dict[_Slot, Any], of_maker: bool
    ) -> tuple[list[Any], dict[str, Any]]:
        slots = [slot for slot in self._slots if slot.of_maker == of_maker]
        unnamed = [
            k for k, s in enumerate(slots) if s in values and s.kind is Parameter.POSITIONAL_ONLY
        ]
        count = max(unnamed, default=-1) + 1
        while count < len(slots) and slots[count] in values:
            if slots[count].kind is Parameter.KEYWORD_ONLY:
                break
            count += 1
        positional = [values.get(slot, slot.default) for slot in slots[:count]]
        return positional, {slot.name: values[slot] for slot in slots[count:] if slot in values}

    def _obey(self, wishes: Wishes) -> None:
        inputs = {var.name: var for var in self._inputs}
        for name, wanted in wishes.bind.items():
            if wanted not in inputs:
                raise DerivationError(
                    f"{self._export.name} has no input '{wanted}'; it has {', '.join(inputs)}"
                )
            self._given[self._slot(name)] = inputs[wanted]
        for name, value in wishes.fixed.items():
            scalars = (v for v in self._inputs if not v.axes and _same_symbol(name, v))
            if (var := inputs.get(name, next(scalars, None))) is not None and not var.axes:
                if not _is_number(value):
                    raise DerivationError(f"the input '{var}' takes a number, not {value!r}")
                self.held[var] = value
            elif (slot := self._slot(name)) in self._given:
                raise DerivationError(f"'{name}' is given both an input and a value")
            else:
                self._fixed[slot] = value

    def _slot(self, name: str) -> _Slot:
        """By its name, or by its position from 1."""
        ordered = [
            s for s in self._slots if not s.of_maker and s.kind is not Parameter.KEYWORD_ONLY
        ]
        if name.isdecimal() and 0 < int(name) <= len(ordered):
            return ordered[int(name) - 1]
        if found := next((slot for slot in self._slots if slot.name == name), None):
            return found
        for of_maker, own in (
            (False, self.callee.parameters),
            (True, self.callee.maker_parameters),
        ):
            if name.isidentifier() and (own is None or any(p.kind is p.VAR_KEYWORD for p in own)):
                self._slots.append(_Slot(name, Parameter.KEYWORD_ONLY, None, of_maker))
                return self._slots[-1]
        names = ", ".join(slot.name for slot in self._slots if not slot.is_spare)
        listed = f"; it has {names}" if names else ""
        raise DerivationError(f"{self.callee.name} has no parameter '{name}'{listed}")

    def _match(self) -> None:
        tests = (_same_name, _same_symbol, self._same_role)
        for test in tests:
            for var in self._unbound(self._inputs):
                self._give(var, (s for s in self._free() if s.is_required and test(s.name, var)))
        for test in tests:
            for var in self._unbound(sorted(self._inputs, key=lambda var: bool(var.axes))):
                if self._can_spare(var):
                    self._give(var, (slot for slot in self._free() if test(slot.name, var)))
        for var in self._unbound(self._export.arguments):
            free = sorted(self._free(), key=lambda slot: not slot.is_required)
            if slot := self._give(var, (slot for slot in free if self._suits(slot, var, free))):
                self.guessed.append((slot.name, var.name))

    def _can_spare(self, var: Var) -> bool:
        """Whether the other inputs will do for the required parameters."""
        others = [other for other in self._unbound(self._export.arguments) if other != var]
        free, scalars = self._free(), sum(not other.axes for other in others)
        elsewhere = min(scalars, sum(_is_setting(slot.default) for slot in free)) if var.axes else 0
        return sum(slot.is_required for slot in free) <= len(others) - elsewhere

    def _suits(self, slot: _Slot, var: Var, free: list[_Slot]) -> bool:
        """Whether an input may go there by position. None may land in `eps` or `reduction`."""
        default = getattr(var, "default", None)
        if slot.is_required:
            return True
        if var in self.held or slot.is_spare:
            return slot.is_spare and default is None
        if default is not None:
            return _is_number(slot.default) and slot.default == float(default)
        if slot.default is None:
            return all(other.default is None for other in free) and _role(slot.name) is None
        return _is_setting(slot.default) and not var.axes

    def _same_role(self, name: str, var: Var) -> bool:
        role = "target" if isinstance(var, Labels | Choice) else _role(var.name)
        if role is None and var == next(iter(self._export.wrt or self._export.arguments)):
            role = "prediction"
        return bool(var.axes) and role is not None and role == _role(name)

    def _find_dataset(self, reads_dataset: bool) -> _Slot | None:
        """A booster's native objective gets the predictions, and then a dataset."""
        own = [slot for slot in self._slots if not slot.of_maker][:2]
        if len(own) < 2 or own[1] not in self._given or not self._given[own[1]].axes:
            return None
        if _plain(own[1].name) in _DATASETS:
            return own[1]
        is_other_style = _role(own[1].name) == "prediction" or _role(own[0].name) == "target"
        return own[1] if reads_dataset and not is_other_style else None

    @property
    def _weights(self) -> Var | None:
        return next((v for v in self._inputs if v.axes and _role(v.name) == "weight"), None)

    def _hold_the_rest(self) -> None:
        """An input that nothing takes has its default, or the value that the instance holds."""
        problems = []
        for var in itertools.filterfalse(self.takes, self._export.arguments):
            settings = getattr(self.callee.instance, "__dict__", {})
            own = (x for k, x in settings.items() if _is_number(x) and _same_symbol(k, var))
            value = self.held.get(var, next(own, getattr(var, "default", None)))
            if value is not None and not var.axes:
                self.held[var] = int(value) if var.is_whole and value % 1 == 0 else float(value)
            else:
                advice = f" or, if the code fixes it, --set {var}=VALUE" * (not var.axes)
                problems.append(f"nothing takes '{var}'; give --bind PARAMETER={var}{advice}")
        for slot in filter(lambda slot: slot.is_required, self._free()):
            problems.append(f"nothing is given for '{slot.name}'; give --set {slot.name}=VALUE")
        used = [k for k, s in enumerate(self._slots) if s.is_spare and s not in self._free()]
        for slot in self._slots[: max(used, default=0)]:
            if slot.is_spare and slot in self._free():
                problems.append(f"nothing is given for argument {slot.name}")
        if problems:
            wanted = ", ".join(var.name for var in self._export.arguments)
            raise Unbindable(
                f"cannot call {self.callee.name} like {self._export.name}({wanted}): {problems[0]}"
            )

    def _free(self) -> list[_Slot]:
        return [s for s in self._slots if s not in self._given and s not in self._fixed]

    def _unbound(self, inputs: Iterable[Var]) -> list[Var]:
        return [var for var in inputs if var not in self._given.values()]

    def _give(self, var: Var, candidates: Iterator[_Slot]) -> _Slot | None:
        if slot := next(candidates, None):
            self._given[slot] = var
        return slot


class Unbindable(DerivationError):
    pass


class Dataset:
    """What a native objective reads of XGBoost's `DMatrix`, or of LightGBM's `Dataset`."""

    def __init__(self, label: Any, weight: Any) -> None:
        self.label, self.weight = label, (0 * label + 1.0) if weight is None else weight

    def get_label(self) -> Any:
        return self.label

    def get_weight(self) -> Any:
        return self.weight

    def num_row(self) -> int:
        return len(self.label)

    num_data = num_row


def _slots(parameters: Parameters, spares: int, of_maker: bool) -> list[_Slot]:
    slots: list[_Slot] = []
    for p in [Parameter("args", Parameter.VAR_POSITIONAL)] if parameters is None else parameters:
        if p.kind is p.VAR_POSITIONAL:
            positions = range(len(slots) + 1, spares + 1)
            slots += [_Slot(str(k), p.POSITIONAL_ONLY, is_spare=True) for k in positions]
        elif p.kind is not p.VAR_KEYWORD:
            slots.append(_Slot(p.name, p.kind, p.default, of_maker))
    return slots


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _role(name: str) -> str | None:
    return next((role for role, names in _ROLES.items() if _plain(name) in names), None)


def _same_name(name: str, var: Var) -> bool:
    return bool(name == var.name)


def _same_symbol(name: str, var: Var) -> bool:
    symbol = re.sub(r"\\math[a-z]+|[\W_]", "", var.tex)
    return name.replace("_", "") in (symbol, var.name.replace("_", ""))


def _is_setting(default: Any) -> bool:
    return _is_number(default) and not 0 < abs(default) <= _SMALLEST_SETTING


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
