"""What an agreement rests on, and a point at which two sides differ, in words."""

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.facts import Equality, NamedFormula, StatedRange
from derive.audit.meaning.alone.points import Key
from derive.audit.meaning.alone.values import Value
from derive.audit.syntax.trees import Tree
from derive.audit.verdict.alone.trials import LinkTrial, Observation

_SHOWN = 8


def evidence(trial: LinkTrial, start: str = "numeric") -> str:
    reading, used = trial.reading, list(trial.used)
    definitions = [d for d in used if isinstance(d, NamedFormula)]
    given = [
        f"{d.head.tex} = {d.body.tex}" if d.is_value else f"{d.name.tex} of {d.origin.text}"
        for d in definitions
    ]
    given += map(equation, reading.given)
    given += [item for item in used if isinstance(item, str) and item.startswith("the law")]
    conditions = [item.tex for item in used if isinstance(item, StatedRange | Tree)]
    conditions += [f"{name} > 0" for name in sorted(reading.positive)]
    conditions += [
        f"{item[0]} {item[1].replace('symmetric', 'symmetric and positive definite')}"
        for item in used
        if isinstance(item, tuple)
    ]
    conditions += [f"labels {reading.labels[0]} and {reading.labels[1]}"] if reading.labels else []
    senses = [item for item in used if isinstance(item, str) and item not in given]
    senses += sorted(reading.flips)
    senses += [
        f"{own} as the length of {axis.name or 'I'}"
        if isinstance(own, str)
        else f"I as long as {own.name}"
        for own, axis in reading.ties
    ]
    senses += [f"log in base {reading.log_base}"] if reading.log_base else []
    senses += [
        f"{text} as the {('rows', 'columns')[reading.stacking]} of {matrix.tex}"
        for text, matrix in trial.roles.stacks.items()
        if reading.stacking is not None
    ]
    senses += ["the shapes that fit"] * reading.is_afresh
    senses += ["a law's last parameter the other way"] * reading.other_parameters
    fixed = trial.link.fullest.definitions - reading.definitions if definitions else frozenset()
    notes = [
        start,
        *[f"up to {trial.up_to} in {listed(sorted(trial.varied))}"] * bool(trial.up_to),
        *(
            f"{word} {listed(own)}"
            for word, own in (("given", given), ("for", conditions), ("reading", senses))
            if own
        ),
        *(f"holding {d.name.tex} fixed" for d in fixed if trial.has_derivative and len(fixed) == 1),
        *[f"holding {listed(sorted(trial.held))} fixed"] * bool(trial.held),
        *["by linearity"] * (reading.termwise and not trial.antiderivative),
        *["with its capitals as numbers"] * trial.roles.may_not_commute,
        *["up to a constant"] * bool(trial.antiderivative),
        *["where both sides are defined"] * trial.is_partly_undefined,
    ]
    return ", ".join(notes)


def equation(given: Equality) -> str:
    return (
        f"the {'zero of the derivative' if given.is_a_slope else 'equation'} of {given.origin.text}"
    )


def listed(items: list[str]) -> str:
    return " and ".join(items[:4]) + f" and {len(items) - 4} more" * (len(items) > 4)


def _cell(x: Value) -> str:
    if x.contains(0):
        return "0"
    return f"{float(x):.8g}" if 1e-300 < abs(x) < 1e300 else x.mid().str(8, radius=False)


def _number(value: Value) -> str:
    cells = list(map(_cell, values.entries(value)))
    if len(cells) == 1:
        return cells[0]
    return f"[{', '.join(cells[:4] + ['…'] * (len(cells) > 4))}]"


def _symbol(key: Key) -> str:
    text, upper, lower = key
    above, below = (",".join(map(str, own)) for own in (upper, lower))
    return text + f"_{{{below}}}" * bool(lower) + f"^{{({above})}}" * bool(upper)


def _point(drawn: dict[Key, Value]) -> str:
    named = [key for key in drawn if not any(isinstance(index, str) for index in key[1])]
    named.sort(key=lambda key: (bool(key[1] or key[2]), key[0]))
    shown = [f"{_symbol(key)} = {_number(drawn[key])}" for key in named[:_SHOWN]]
    return ", ".join(shown + ["…"] * (len(named) > _SHOWN))


def counterexample(sample: Observation) -> str:
    point = _point(sample.env.point.drawn) if sample.env else ""
    left, right = _number(sample.left), _number(sample.right)
    if sample.second is None:
        return f"left {left}, right {right}" + f" at {point}" * bool(point)
    second = sample.second.point
    moved = _point({key: own for key, own in second.drawn.items() if key[0] in second.varied})
    return f"left changes by {left}, right by {right}, from {point} to {moved}"


def corrected(trial: LinkTrial, sides: tuple[Tree, Tree]) -> str:
    return f"corrected: {sides[0].tex} {trial.link.setting.sign.strip(':')} {sides[1].tex}"
