"""nd.diff on programs from the builder."""

import random

import numpy as np
import pytest
from edited_programs import Step, build, chain, copied, edit, random_steps, shuffled
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Page, lines_of

import nbdisplay as nd
from nbdisplay.adapters.reader import read
from nbdisplay.analysis.diff.alignment import align


def counts(diff):
    return len(diff.added), len(diff.removed), len(diff.changed)


def edits_of(diff):
    changed = {change.b.source.line: change.parts[0].kind for change in diff.changed}
    return {op.source.line for op in diff.added}, {op.source.line for op in diff.removed}, changed


seeds = st.integers(0, 10**6).map(random.Random)


@settings(max_examples=50)
@given(seeds)
def test_renaming_and_reordering_are_no_change(rng):
    steps = random_steps(rng, rng.randint(1, 40))
    renamed = nd.diff(build(steps), build(steps, rng))
    assert renamed.equal and not renamed.reordered
    assert all(old.source == new.source for old, new in renamed.matches.items())
    assert nd.diff(build(steps), build(shuffled(rng, steps))).equal


@settings(max_examples=150)
@given(seeds)
def test_exactly_the_edits_come_back_under_random_names(rng):
    # Ops that are alike can stand in for each other, so here each has an attribute of its own.
    old = random_steps(rng, rng.randint(3, 50))
    for step in old:
        for each in (step, *(step.body or ())):
            each.attrs["seed"] = each.made
    new = copied(old)
    expected = edit(rng, new, rng.randint(0, 6))
    diff = nd.diff(build(old), build(new, rng))
    assert edits_of(diff) == expected
    assert diff.equal == (expected == (set(), set(), {}))
    assert not diff.added_vars and not diff.removed_vars


@pytest.mark.parametrize("seed", range(6))
def test_a_long_program_is_aligned_in_parts_and_gives_the_same_edits(seed):
    rng = random.Random(seed)
    old = random_steps(rng, 2500, nested=False)
    for step in old:
        step.attrs["seed"] = step.made
    new = copied(old)
    expected = edit(rng, new, 12)
    assert edits_of(nd.diff(build(old, scoped=True), build(new, rng, scoped=True))) == expected


def test_among_many_alike_the_answer_is_nearly_always_as_short_as_the_edits():
    longer = 0
    for rng in map(random.Random, range(300)):
        old = random_steps(rng, rng.randint(3, 50))
        new = copied(old)
        expected = sum(map(len, edit(rng, new, rng.randint(1, 6))))
        found = sum(counts(nd.diff(build(old), build(new, rng))))
        assert bool(found) == bool(expected)
        longer += found > expected
    assert longer <= 3


@settings(max_examples=25)
@given(seeds)
def test_both_media_show_every_edit(rng):
    old = random_steps(rng, rng.randint(3, 80))
    new = copied(old)
    edit(rng, new, 30)
    diff = nd.diff(build(old), build(new, rng))
    text = nd.to_text(diff, full=True, linewidth=10_000)
    code = [line.strip() for line in text[text.index("{ // block 0") :].split("\n")]
    assert tuple(sum(line.startswith(mark) for line in code) for mark in ("+ ", "- ", "~ ")) == counts(diff)
    page = Page(nd.to_html(diff, full=True))
    assert page.code == [line.split(" model.py:")[0] for line in lines_of(text)]
    assert Page(nd.to_html(diff)).code[0] == lines_of(str(diff))[0]


@pytest.mark.parametrize("kind", ["relu", "tanh", ("relu", {"inplace": True})])
def test_one_op_among_ten_thousand_alike_is_one_addition(kind, alike):
    longer = chain(["relu"] * 4000 + [kind] + ["relu"] * 6000)
    diff = nd.diff(alike, longer)
    assert counts(diff) == (1, 0, 0)
    assert kind == "relu" or diff.added == [longer.global_block().ops[4000]]
    assert len(str(diff).split("\n")) < 14
    assert counts(nd.diff(longer, alike)) == (0, 1, 0)


@pytest.fixture(scope="module")
def alike():
    return chain(["relu"] * 10_000)


def test_several_edits_among_alike(alike):
    kinds = ["relu"] * 10_000
    kinds[900] = kinds[7000] = ("relu", {"threshold": 6})
    for at in (8000, 5000, 20):
        kinds.insert(at, "tanh")
    diff = nd.diff(alike, chain(kinds))
    assert counts(diff) == (3, 0, 2)
    Page(nd.to_html(diff)).assert_within_budget()


def test_a_rewrite_of_everything_stays_short(alike):
    diff = nd.diff(alike, chain(["gelu"] * 10_000))
    assert counts(diff) == (10_000, 10_000, 0)
    assert "~ relu → gelu ×10,000" in str(diff)
    assert len(str(diff).split("\n")) < 60
    Page(nd.to_html(diff)).assert_within_budget()


@given(*[st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), max_size=12)] * 2)
def test_alignment_is_the_best_one(left, right):
    a, b = ([(kind, 2 * kind + key, 2 * kind + key) for kind, key in side] for side in (left, right))

    def score(x, y):
        return 10 if x == y else 4 if x[0] == y[0] else -100

    best = np.zeros((len(a) + 1, len(b) + 1))
    for i, j in np.ndindex(len(a), len(b)):
        best[i + 1, j + 1] = max(best[i, j + 1], best[i + 1, j], best[i, j] + score(a[i], b[j]))
    pairs = sorted(align(a, b))
    assert sum(score(a[i], b[j]) for i, j in pairs) == best[-1, -1]
    assert [j for _, j in pairs] == sorted({j for _, j in pairs})


def one_op(reads=(-1, -2), **changes):
    return build([Step("sub", list(reads), 1, **{"attrs": {"alpha": 1.0}, **changes})])


@pytest.mark.parametrize(
    ("other", "line"),
    [
        (one_op(attrs={"alpha": 2.0}), "~ v1 : f32[2, 4] = sub(v-1, v-2, alpha=1.0 → 2.0)"),
        (one_op(attrs={"alpha": 1}), "~ v1 : f32[2, 4] = sub(v-1, v-2, alpha=1.0 → 1)"),
        (one_op(attrs={}), "~ v1 : f32[2, 4] = sub(v-1, v-2, alpha=1.0 → (none))"),
        (one_op(shape=(2, 5)), "~ v1 : f32[2, 4] → f32[2, 5] = sub(v-1, v-2, alpha=1.0)"),
        (one_op(dtype="float16"), "~ v1 : f32[2, 4] → f16[2, 4] = sub(v-1, v-2, alpha=1.0)"),
        (one_op((-2, -1)), "~ v1 : f32[2, 4] = sub(v-1 → v-2, v-2 → v-1, alpha=1.0)"),
        (one_op((-1, -3)), "~ v1 : f32[2, 4] = sub(v-1, v-2 → v-3, alpha=1.0)"),
    ],
    ids=range(7),
)
def test_the_changed_part_is_marked(other, line):
    diff = nd.diff(one_op(), other)
    assert counts(diff) == (0, 0, 1)
    assert line in Page(nd.to_html(diff)).code
    assert line in str(diff) and str(diff).startswith("Different  1 changed")


def declared(*shapes, parameter=False):
    program = nd.Program()
    block = program.current_block()
    create = block.create_parameter if parameter else block.create_var
    values = [create(f"x{at}", shape) for at, shape in enumerate(shapes)]
    block.append_op("relu", {"X": values[0]}, {"Out": block.create_var("y", None)})
    return program


def test_declarations_count():
    diff = nd.diff(declared([2, 3]), declared([4, 3]))
    assert [change.parts[0].kind for change in diff.changed] == ["shape"]
    assert "~ var x0 : f32[2, 3] → f32[4, 3]" in str(diff)
    diff = nd.diff(declared([2]), declared([2], [5]))
    assert not diff.equal and [value.name for value in diff.added_vars] == ["x1"]
    assert "1 variable added" in str(diff).split("\n")[0]
    assert not nd.diff(declared([2]), declared([2], parameter=True)).equal


def test_a_symbol_may_be_renamed_but_not_merged():
    assert nd.diff(declared(["n", "2*m"], ["m"]), declared(["s0", "2*s7"], ["s7"])).equal
    assert not nd.diff(declared(["n", "m"]), declared(["n", "n"])).equal
    assert not nd.diff(declared(["n", "m"], ["n"]), declared(["m", "n"], ["n"])).equal


def overwriting(*steps):
    program = nd.Program()
    block = program.current_block()
    for name in "xyz":
        block.create_var(name, [2])
    for name in "uw":
        block.create_parameter(name, [2])
    for made, kind, source in map(str.split, steps):
        block.append_op(kind, {"X": source}, {"Out": made})
    return program


def test_a_variable_that_is_overwritten_is_a_new_value():
    before = overwriting("y abs x", "y exp y", "z neg y")
    assert nd.diff(before, overwriting("z abs x", "z exp z", "y neg z")).equal
    diff = nd.diff(before, overwriting("y abs x", "z neg y", "y exp y"))
    assert [change.b.type for change in diff.changed] == ["neg"]
    assert "neg(y → another y)" in str(diff)
    assert not nd.diff(overwriting("u assign x"), overwriting("w assign x")).equal


def test_moving_across_an_op_with_effects_is_a_change():
    assert nd.diff(overwriting("y abs x", "z exp x"), overwriting("z exp x", "y abs x")).reordered
    for first, second in (("y abs x", "z relu_ x"), ("y rand_like x", "z dropout x")):
        diff = nd.diff(overwriting(first, second), overwriting(second, first))
        assert not diff.equal and "// position" in str(diff)


def nested(depth, innermost):
    program = nd.Program()
    x = program.current_block().create_var("x", [2])
    for _ in range(depth):
        outer = program.current_block()
        outer.append_op("when", {"X": x}, {}, {"body": program.create_block()})
    block = program.current_block()
    block.append_op(innermost, {"X": x}, {"Out": block.create_var("y", [2])})
    return program


@pytest.mark.parametrize("depth", [2, 1100])
def test_an_edit_in_a_nested_block(depth):
    diff = nd.diff(nested(depth, "relu"), nested(depth, "tanh"))
    assert counts(diff) == (1, 1, 0)
    assert "+ y : f32[2] = tanh(x)" in nd.to_text(diff, full=True)
    assert "+ y : f32[2] = tanh(x)" in Page(nd.to_html(diff)).text


def test_the_ops_inside_an_added_op_are_added_too():
    diff = nd.diff(nested(0, "relu"), nested(2, "relu"))
    assert [op.type for op in diff.added] == ["when", "when", "relu"]
    statuses = diff.statuses()
    assert [statuses[op] for block in diff.b.blocks for op in block.ops] == ["added"] * 3
    assert statuses[diff.a.global_block().ops[0]] == "removed"
    assert "+ y : f32[2] = relu(x)" in nd.to_text(diff, full=True)


def test_a_large_constant_is_compared_by_its_values():
    def holding(array):
        return chain([("constant", {"value": read(array)})])

    values = np.arange(10_000.0)
    assert nd.diff(holding(values), holding(values.copy())).equal
    diff = nd.diff(holding(values), holding(values * 2))
    assert diff.same_structure and not diff.equal
    assert "1 of 1 weight changed" in str(diff).split("\n")[0]
    assert counts(nd.diff(holding(values[:3]), holding(values[1:4]))) == (0, 0, 1)


def test_ops_that_are_appended_later_do_not_show():
    a, b = chain(["relu"]), chain(["tanh"])
    diff = nd.diff(a, b)
    before = nd.to_text(diff, full=True)
    b.global_block().append_op("print", {"X": "v1"})
    assert nd.to_text(diff, full=True) == before


def test_names_stay_text():
    diff = nd.diff(chain([("f", {"<b>": "<i>"})]), chain([("f", {"<b>": "<script>\x1b"}), "<img>"]))
    assert not {"i", "img"} & set(Page(nd.to_html(diff)).tags)
    assert "\x1b" not in str(diff) and "<img>" in str(diff)


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="not a program and a tensor"):
        nd.diff(nd.Program(), np.zeros(2))
    with pytest.raises(TypeError, match=r"use its \.equal"):
        bool(nd.diff(nd.Program(), nd.Program()))
    with pytest.raises(ValueError, match="no scope 'head'"):
        nd.to_text(nd.diff(chain(["relu"]), chain(["tanh"])), scope="head")


def call(*operands, **attrs):
    program = nd.Program()
    block = program.global_block()
    x, y = block.create_var("x", [2]), block.create_var("y", [2])
    block.append_op("op", {"": x}, {"": y}, attrs).inputs[""] += operands
    return program


@pytest.mark.parametrize(
    ("old", "new", "equal"),
    [
        ((0,), (None, 0), False),
        ((None, 0), (0, None), False),
        ((1, None, 2), (1, 2), False),
        ((0,), (0, None), True),
        ((None, None), (), True),
    ],
)
def test_an_absent_operand_counts_where_it_moves_another(old, new, equal):
    for a, b in ((old, new), (new, old)):
        diff = nd.diff(call(*a), call(*b))
        assert diff.equal == equal and ("→" in str(diff)) != equal


@pytest.mark.parametrize("kind", [list, tuple, "".join])
@pytest.mark.parametrize("at", [0, 40, 2999])
def test_a_change_deep_in_a_long_attribute_is_in_sight(kind, at):
    old, new = (kind(["a"] * at + [mark] + ["a"] * (2999 - at)) for mark in "XZ")
    text = str(nd.diff(call(value=old), call(value=new)))
    assert "X" in text and "Z" in text and len(text) < 400
