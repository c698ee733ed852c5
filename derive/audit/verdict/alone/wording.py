"""What an agreement rests on, and a point at which two sides differ, in words."""

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.scope import Definition, Domain
from derive.audit.meaning.alone.values import Value
from derive.audit.meaning.alone.world import Key
from derive.audit.syntax.trees import Node
from derive.audit.verdict.alone.trials import Sample, Trial

_SHOWN = 8


def evidence(trial: Trial) -> str:
    reading, used = trial.reading, list(trial.used)
    definitions = [d for d in used if isinstance(d, Definition)]
    given = [
        f"{d.head.tex} = {d.body.tex}" if d.is_value else f"{d.name.tex} of {d.place.text}"
        for d in definitions
    ]
    given += [f"the equation of {reading.given.place.text}"] if reading.given else []
    conditions = [item.tex for item in used if isinstance(item, Domain | Node)]
    conditions += [f"{name} > 0" for name in sorted(reading.positive - reading.fractions)]
    conditions += [f"0 < {name} < 1" for name in sorted(reading.fractions)]
    conditions += [f"symmetric positive definite {name}" for name in sorted(reading.symmetric)]
    conditions += [f"labels {reading.labels[0]} and {reading.labels[1]}"] if reading.labels else []
    senses = [item for item in used if isinstance(item, str)] + sorted(reading.flips)
    senses += [f"log in base {reading.log_base}"] if reading.log_base else []
    fixed = set(trial.link.fullest.definitions) - set(reading.definitions) if definitions else set()
    notes = [
        "numeric",
        *(
            f"{word} {_listed(own)}"
            for word, own in (("given", given), ("for", conditions), ("reading", senses))
            if own
        ),
        *(f"holding {d.name.tex} fixed" for d in fixed if trial.has_derivative and len(fixed) == 1),
        *["by linearity"] * (reading.termwise and not trial.antiderivative),
        *["with its capitals as numbers"] * trial.roles.may_not_commute,
        *["up to a constant"] * bool(trial.antiderivative),
        *["with square matrices"] * (reading.arrays and 2 in trial.roles.ranks.values()),
        *["where both sides are defined"] * trial.is_partly_undefined,
    ]
    return ", ".join(notes)


def _listed(items: list[str]) -> str:
    return " and ".join(items[:4]) + f" and {len(items) - 4} more" * (len(items) > 4)


def _number(value: Value) -> str:
    cells = [
        x.mid().str(8, radius=False)
        if not abs(x) < 1e300
        else f"{float(x):.8g}"
        if not x.contains(0)
        else "0"
        for x in values.entries(value)
    ]
    return cells[0] if len(cells) == 1 else f"[{', '.join(cells)}]"


def _symbol(key: Key) -> str:
    text, upper, lower = key
    above = ",".join(map(str, upper))
    return (
        text + f"_{{{','.join(map(str, lower))}}}" * bool(lower) + f"^{{({above})}}" * bool(upper)
    )


def counterexample(sample: Sample) -> str:
    drawn = sample.world.point.drawn if sample.world else {}
    named = [key for key in drawn if not any(isinstance(index, str) for index in key[1])]
    named.sort(key=lambda key: (bool(key[1] or key[2]), key[0]))
    shown = [f"{_symbol(key)} = {_number(drawn[key])}" for key in named[:_SHOWN]]
    point = ", ".join(shown + ["…"] * (len(named) > _SHOWN))
    return f"left {_number(sample.left)}, right {_number(sample.right)}" + f" at {point}" * bool(
        point
    )
