"""The value of a name or a call: bound, defined, conventional, or else unknown and arbitrary."""

import re

from flint import arb, arb_mat

from derive.audit.meaning import laws
from derive.audit.meaning.alone import densities, functions, joint, values
from derive.audit.meaning.alone.dimensions import rank_of
from derive.audit.meaning.alone.facts import COUNTED, NamedFormula, law_of, renamed, wholes_of
from derive.audit.meaning.alone.points import Environment, Key
from derive.audit.meaning.alone.structures import SYMMETRIC, MatrixKind
from derive.audit.meaning.alone.values import NotReal, Opaque, Value, uniform
from derive.audit.meaning.functions import LETTERS, Rule
from derive.audit.syntax.atoms import atoms_in
from derive.audit.syntax.trees import Tree, letter, number, plain
from derive.audit.syntax.words import INDICATORS, is_density

_MEAN = re.compile(r"\\bar\{(.+)\}")
_STEPS = 7  # of a recurrence that is unrolled
_COVARIANCES = (r"\Sigma", "K")  # the letter K only with two labels, as in K_uf


def name(node: Tree, env: Environment) -> Value:
    point, key = env.point, env.key(node)
    if key in env.bound:
        return env.bound[key]
    if point.reading.definitions and (found := _defined(node, env)) is not None:
        return found
    text = plain(node.text)
    shape = point.shapes.of(node) if point.reading.arrays else None
    rows, columns = map(env.length, shape) if shape and rank_of(shape) else (1, 1)
    if node.text in ("e", r"\pi") and not node.kids and rows == 1:
        return arb.const_e() if text == "e" else arb.pi()
    if text == r"\infty":
        raise Opaque("a part of it is infinite")
    if text in ("0", "1"):
        return values.array(rows, 1, [arb(text)] * rows)
    if text == "I" and point.roles.may_have_arrays:
        return values.identity(rows)
    if point.reading.conventions and (found := _conventional(node, key, env)) is not None:
        return found
    key = text, *key[1:]
    if text in point.roles.random:
        env.met[key] = node
        if not isinstance(found := env.outcome.get(key, 0), int):
            return found
        key = _at_the_outcome(key, env)
    if rows * columns == 1:
        return _unknown(key, env)
    return _array(key, rows, columns, _structure(node, env) if columns > 1 else None, env)


def _at_the_outcome(key: Key, env: Environment) -> Key:
    """An independent variable, or one behind a bar, sees only its own part of the outcome."""
    text, upper, lower = key
    if key in env.outcome:
        stated = env.point.roles.facts.independent.get(text)
        is_identical = stated is not None and stated.is_identical
        return (
            text,
            (*upper * (not is_identical), f"at {env.outcome[key]}"),
            lower * (not is_identical),
        )
    if text in env.point.roles.conditioners:
        seen = [(text, env.outcome.get(text, 0))]
    else:
        seen = sorted(pair for pair in env.outcome.items() if isinstance(pair[0], str))
    return text, (*upper, *(f"{axis} at {at}" for axis, at in seen if at)), lower


def _structure(node: Tree, env: Environment) -> MatrixKind | None:
    point = env.point
    structure = point.roles.structure(node) if point.reading.stated else None
    if structure is None and point.reading.conventions and plain(node.text) in _COVARIANCES:
        labels = {index.tex for index in node.kids}
        is_own = len(labels) == 1 if len(node.kids) == 2 else plain(node.text) != "K"
        rows, columns = point.shapes.of(node)
        structure = SYMMETRIC if is_own and rows.root is columns.root else None
    if structure:
        point.used[node.tex, structure.name] = None
    return structure


def _conventional(node: Tree, key: Key, env: Environment) -> Value | None:
    point = env.point
    if not node.kids and (mean := _MEAN.fullmatch(node.text)):
        return _mean(mean[1], node, env)
    if node.text == r"\delta" and [type(index) for index in key[2]] == [int, int]:
        point.used[r"\delta as Kronecker's"] = None
        return arb(int(key[2][0] == key[2][1]))
    is_a_block = plain(node.text) in _COVARIANCES and point.shapes.is_a_block(node)
    if is_a_block and node.kids[0].tex > node.kids[1].tex:
        mirror = Tree("name", node.text, node.kids[::-1])
        point.used[f"{node.tex} as the transpose of {mirror.tex}"] = None
        return values.transposed(name(mirror, env))
    return None


def _unknown(key: Key, env: Environment) -> Value:
    if key in env.bound:
        return env.bound[key]
    value = env.point.draw(key)
    is_moved = any(key[0] in env.point.dependent or own[0] in key[2] for own, _ in env.shifts)
    return value * _drift(key, env) if is_moved else value  # as K_θ is, with θ


def _drift(key: Key, env: Environment) -> Value:
    """How something moves when it depends, in no given way, on what a derivative shifts."""
    ripples = (
        sum((uniform(key, moved, k) * step for moved, step in env.shifts), arb(0)) for k in (1, 2)
    )
    return next(ripples).exp() + next(ripples).sin()


def _array(key: Key, rows: int, columns: int, kind: MatrixKind | None, env: Environment) -> Value:
    text, upper, lower = key
    env.point.spend(rows * columns)
    if 1 in (rows, columns):
        span = range(1, rows * columns + 1)
        return values.array(
            rows, columns, [_unknown((text, upper, (*lower, k)), env) for k in span]
        )
    cells = []
    for i in range(1, rows + 1):
        for j in range(1, columns + 1):
            own = text, upper, (*lower, i, j)
            place = (min(i, j), max(i, j)) if kind is SYMMETRIC else (i, j)
            cell = env.bound.get(own) or _unknown((text, upper, lower + place), env)
            if i == j and kind is SYMMETRIC and own not in env.bound:
                # A heavy diagonal makes it positive definite.
                others = ((*lower, min(i, k), max(i, k)) for k in range(1, rows + 1))
                cell = abs(cell) + sum(abs(env.point.draw((text, upper, at))) for at in others)
            cells.append(cell)
    matrix = values.array(rows, columns, cells)
    return kind.made(matrix) if kind else matrix


def _mean(symbol: str, node: Tree, env: Environment) -> Value | None:
    point = env.point
    samples = [n for n in point.roles.names if n.text == symbol and len(n.kids) == 1]
    if not samples or COUNTED not in (own := point.shapes.symbol(samples[0])):
        return None
    count, total = env.length(point.shapes.axis(own, point.shapes.ranks.get(own, 0), 0)), arb(0)
    for k in range(1, count + 1):
        total = values.add(total, name(samples[0].with_kid(0, number(k)), env))
    point.used[f"{node.text} as the mean of {symbol}"] = None
    return values.divide(total, arb(count))


def _entered(definition: NamedFormula, node: Tree, env: Environment) -> Environment | None:
    """Where the definition's body gives this name's value, if it does."""
    if definition not in env.point.reading.definitions:
        return None
    key = env.key(node)
    if env.point.reading.unrolled and definition.is_recurrence and len(key[1] + key[2]) == 1:
        return _at_a_step(definition, (key[1] + key[2])[0], env)
    if definition in env.active:
        return None
    slots = []
    for own, used, given in zip(definition.name.kids, node.kids, key[1] + key[2], strict=True):
        if own.text in definition.slots and isinstance(given, int):
            slots.append((own.text, given))
        elif renamed(own, used) and isinstance(step := env.index(used.kids[0]), int):
            slots.append((own.kids[0].text, step))
        elif env.index(own) != given:
            return None
    for text, value in slots:
        env = env.counting((text, (), ()), value)
    return env.inside(definition)


def _at_a_step(recurrence: NamedFormula, step: object, env: Environment) -> Environment | None:
    """It starts from an arbitrary value at step 0, or past the last step if it runs backwards."""
    (index,) = recurrence.name.kids
    if not (isinstance(step, int) and len(index.free_letters) == 1) or step in (0, _STEPS + 1):
        return None
    if not 0 < step <= _STEPS:
        raise NotReal
    time = letter(min(index.free_letters))
    then, written = env.index(time), env.index(index)
    if not (isinstance(then, int) and isinstance(written, int)):
        return None
    now = then + step - written
    return env.counting(env.key(time), now).inside(recurrence)


def _defined(node: Tree, env: Environment) -> Value | None:
    for definition in env.point.roles.facts.candidates(node):
        # A function's bare name stands for its value at its own parameters, under a derivative.
        if env.shifts or not definition.is_function:
            if inside := _entered(definition, node, env):
                return inside.value(definition.body)
    return None


def component(node: Tree, env: Environment) -> Value:
    """A name or a call. One that is an entry of an array in the link has that entry's value."""
    point, head = env.point, node.kids[0] if node.kind == "call" else node
    shapes = point.shapes
    if node.kind == "name" and shapes.with_arrays and shapes.is_stacked(node):
        matrix = name(point.roles.stacks[plain(node.text)], env)
        matrix = values.transposed(matrix) if point.roles.stacking else matrix
        count, row = values.shape(matrix)[1], env.index(node.kids[0])
        return values.array(count, 1, [values.entry(matrix, (row, k + 1)) for k in range(count)])
    is_a_number = head.kids and shapes.with_arrays and not shapes.ranks.get(shapes.symbol(head))
    if (
        is_a_number
        and env.key(head) not in env.bound
        and not any(point.roles.facts.candidates(head))
    ):
        for whole in wholes_of(head):
            place = env.key(head)[2][len(whole.kids) - len(head.kids) :]
            own = next((n for n in point.roles.names if n.form == whole.form), None)
            if own and shapes.ranks.get(shapes.symbol(own)) == len(place):
                if node.kind == "name" and not shapes.symbol(own)[0].endswith("()"):
                    return values.entry(name(own, env), place)
                if node.kind == "call" and not node.mark:
                    arguments = list(map(env.value, node.kids[1:]))
                    return values.entry(applied(node.with_kid(0, own), arguments, env), place)
    return None if node.kind == "call" else name(node, env)


def applied(node: Tree, arguments: list[Value], env: Environment, memo: object = None) -> Value:
    """The function that `node` calls, at these arguments."""
    point, head = env.point, node.kids[0]
    key = env.key(head)
    for definition in point.roles.facts.candidates(head):
        count = len(definition.parameters)
        # Parameters after a bar or a semicolon may be left out.
        fits = count == len(arguments) or (
            count > len(arguments) and definition.head.text[len(arguments) - 1] in ";|"
        )
        if fits and (inside := _entered(definition, head, env)):
            for parameter, argument in zip(definition.parameters, arguments, strict=False):
                inside = inside.binding(inside.key(parameter), argument, memo)
            return inside.value(definition.body)
    if point.reading.conventions:
        if named := law_of(node, point.roles.laws if point.reading.stated else {}):
            point.used[f"{head.text} as the {named[0].__name__} density"] = None
            return density(*named, arguments[0], env)
        if not point.roles.facts.is_function(head.text) and (usual := _usual(node)):
            point.used[f"{head.text} as {usual[1]}"] = None
            return functions.by_rule(usual[0], *arguments, *map(env.value, head.kids))
        if is_density(node) or joint.is_information(node):
            point.calls_an_unknown = True
            if not is_density(node):
                point.used["H and I as entropy and mutual information"] = None
                return densities.information(node, env)
            point.used[f"{head.text} as a density"] = None
            return densities.density(node, arguments, env)
    cells = [cell for argument in arguments for cell in values.entries(argument)]
    if not all(isinstance(cell, arb) for cell in cells):
        raise Opaque(f"{head.tex} is not defined here")
    point.calls_an_unknown = True
    shape = point.shapes.of_a_name(head) if point.reading.arrays else None
    rows, columns = map(env.length, shape) if shape and rank_of(shape) else (1, 1)
    point.spend(rows * columns * (len(cells) + 4))
    found = []
    for place in values.places(arb_mat(rows, columns)):
        lower = key[2] + place * (rows * columns > 1)
        own = plain(head.text), (*key[1], f"({node.text})"), lower
        waves = (values.mixed((own, k), *arguments) + 6 * uniform(own, k) for k in (1, 2))
        value = _unknown(own, env) * (3 + next(waves).sin() + next(waves).sin() / 2) / 5
        found.append(abs(value) if is_density(node) else value)
    return values.array(rows, columns, found)


def _usual(call: Tree) -> tuple[Rule, str] | None:
    head = call.kids[0]
    return (
        LETTERS.get((head.text, len(call.kids) - 1, len(head.kids)))
        if "|" not in call.text
        else None
    )


def is_conventional(call: Tree) -> bool:
    is_of_laws = joint.is_divergence(call) or joint.is_entropy(call)
    return bool(_usual(call) or law_of(call, {}) or is_of_laws)


def density(family: laws.Family, parameters: tuple[Tree, ...], x: Value, env: Environment) -> Value:
    if env.point.reading.other_parameters:
        parameters = laws.otherwise(family, parameters)
    if family is laws.NORMAL and values.is_array(x):
        return functions.normal(x, *map(env.value, parameters))
    return functions.by_rule(laws.FORMULAS[family][0], x, *map(env.value, parameters))


def spelt(label: Tree, env: Environment) -> str:
    """A set's name, with the values of the indices in it."""
    text = label.text
    for own in {atom.text for atom in atoms_in(label.source or ())} & env.point.roles.wholes:
        value = str(env.index(letter(own)))
        text = re.sub(rf"(?<![\\A-Za-z]){re.escape(own)}(?![A-Za-z])", value, text)
    return text


def term(node: Tree, env: Environment) -> Value:
    """Something that is known only by how it is written, and by the values of its letters."""
    roles, shifted = env.point.roles, dict(env.shifts)
    keys = [(kid.text, (), ()) for kid in node.kids]
    bound = [values.fingerprint(env.bound[x]) for x in keys if x in env.bound and x not in shifted]
    free = tuple(env.index(kid) for kid in node.kids if kid.text in roles.wholes)
    key: Key = node.text, tuple(bound), free
    if any(plain(kid.text) in roles.random for kid in node.kids) and node.text[0] != "P":
        if any(not isinstance(axis, str) for axis in env.outcome):
            raise Opaque(f"{node.tex} is not defined here")
        key = _at_the_outcome(key, env)
    if any(plain(kid.text) in env.point.varied for kid in node.kids):
        key = key[0], (*key[1], "varied"), key[2]
    if node.text.partition("(")[0] in INDICATORS:
        return arb(int(uniform(key, env.point.seed) < 0.6))
    value = abs(env.point.draw(key)) if node.text.startswith("P") else env.point.draw(key)
    return value * _drift(key, env) if env.shifts else value


def marked(node: Tree, env: Environment) -> Value:
    """x' as a name of its own."""
    inner = node.kids[0]
    while inner.kind == "prime":
        inner = inner.kids[0]
    primes = "'" * sum(part.kind == "prime" for part in node.nodes)
    return name(Tree("name", inner.text + primes, inner.kids, inner.mark), env)
