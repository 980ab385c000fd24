"""Random programs as plain lists, which a test can rename and edit before it builds them."""

from dataclasses import dataclass, field, replace

import nbdisplay as nd

ARITIES = {"relu": 1, "tanh": 1, "scale": 1, "add": 2, "mul": 2, "matmul": 2}


@dataclass
class Step:
    """An op. `made` names its result, and is also its source line, which a diff does not compare."""

    type: str
    reads: list
    made: int
    attrs: dict = field(default_factory=dict)
    shape: tuple = (2, 4)
    dtype: str = "float32"
    body: list | None = None


INPUTS, WEIGHTS = [-1, -2], list(range(-8, -2))


def random_steps(rng, length, visible=(*INPUTS, *WEIGHTS), start=0, nested=True):
    steps, recent = [], list(visible)
    for made in range(start + 1, start + length + 1):
        kind = rng.choice(list(ARITIES))
        reads = [recent[-1] if steps and rng.random() < 0.7 else rng.choice(recent)]
        reads += [rng.choice(recent) for _ in range(ARITIES[kind] - 1)]
        step = Step(kind, reads, made, {"by": rng.choice([0.5, 2.0])} if kind == "scale" else {})
        if nested and rng.random() < 0.05:
            step.type, step.body = "when", random_steps(rng, 6, recent, 1000 * made, nested=False)
        steps.append(step)
        recent.append(made)
    return steps


def copied(steps):
    return [
        replace(step, reads=list(step.reads), attrs=dict(step.attrs), body=step.body and copied(step.body))
        for step in steps
    ]


def flattened(steps):
    return [each for step in steps for each in (step, *(step.body or ()))]


def build(steps, rng=None, scoped=False):
    """With `rng`, the usual names are dealt out at random."""
    numbers = [*INPUTS, *WEIGHTS, *(step.made for step in flattened(steps))]
    names = [f"v{number}" for number in numbers]
    if rng:
        rng.shuffle(names)
    name = dict(zip(numbers, names))
    program = nd.Program()
    for number in INPUTS:
        program.current_block().create_var(name[number], [2, 4])
    for number in WEIGHTS:
        program.current_block().create_parameter(name[number], [2, 4])

    def fill(block, steps):
        for step in steps:
            attrs = dict(step.attrs)
            if step.body:
                attrs["body"] = program.create_block()
                fill(attrs["body"], step.body)
                program.rollback()
            made = block.create_var(name[step.made], step.shape, step.dtype)
            inputs = {slot: name[number] for slot, number in zip("XY", step.reads)}
            scope = f"layer{step.made}" if scoped else ""
            block.append_op(step.type, inputs, {"Out": made}, attrs, scope, ("model.py", step.made))

    fill(program.current_block(), steps)
    return program


def edit(rng, steps, number):
    """Edits that are far apart in the data flow. Returns the added, the removed and the changed."""
    added, removed, changed = set(), set(), {}
    touched = set()
    for serial in range(number):
        block = rng.choice([steps, steps, *(step.body for step in steps if step.body)])
        at = rng.randrange(len(block))
        step = block[at]
        users = [each for each in flattened(steps) if step.made in each.reads]
        near = {step.made, *step.reads, *(each.made for each in users)}
        if step.body or near & touched:
            continue
        touched |= near
        kind = rng.choice(["insert", "remove", "attribute", "shape", "dtype", "operand"])
        if kind == "insert":
            new = Step(rng.choice(["relu", "scale", "cast"]), [step.made], 10**6 + serial)
            _redirect(users, step.made, new.made)
            block.insert(at + 1, new)
            added.add(new.made)
            touched.add(new.made)
        elif kind == "remove" and len(block) > 1:
            _redirect(users, step.made, step.reads[0])
            del block[at]
            removed.add(step.made)
        elif kind == "operand":
            step.reads[-1] = rng.choice([each for each in INPUTS + WEIGHTS if each not in step.reads])
            changed[step.made] = kind
        elif kind != "remove":
            step.attrs |= {"by": 7.0} if kind == "attribute" else {}
            step.shape = (2, 5) if kind == "shape" else step.shape
            step.dtype = "float16" if kind == "dtype" else step.dtype
            changed[step.made] = kind
    return added, removed, changed


def _redirect(users, old, new):
    for user in users:
        user.reads = [new if each == old else each for each in user.reads]


def shuffled(rng, steps):
    """The same ops in another order that computes the same."""
    waiting, done, order = list(steps), {*INPUTS, *WEIGHTS}, []
    while waiting:
        ready = [step for step in waiting if _needs(step) <= done]
        order.append(step := rng.choice(ready))
        waiting.remove(step)
        done.add(step.made)
    return order


def _needs(step):
    inner = flattened([step])
    return {number for each in inner for number in each.reads} - {each.made for each in inner}


def chain(kinds):
    """Each op reads the one before. A kind is a type, or a type and its attributes."""
    kinds = [(kind, {}) if isinstance(kind, str) else kind for kind in kinds]
    return build([Step(kind, [at or -1], at + 1, attrs) for at, (kind, attrs) in enumerate(kinds)])
