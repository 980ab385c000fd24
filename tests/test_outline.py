"""The outline, on programs from the builder."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Page, lines_of

import nbdisplay as nd
from nbdisplay.adapters.numpy import read_array
from nbdisplay.adapters.shared.name_scopes import scope_by_parameters
from nbdisplay.analysis.programs.outline import Group, Outliner
from nbdisplay.model.program import Operator, Variable

CHANGES = ["type", "shape", "dtype", "attribute", "array", "wiring", "body", "constant", "length"]
STATEMENT = re.compile(r"^(?:▸ |▾ )?(\w+) : \w+\[.*?\] = ", re.MULTILINE)


class Net:
    def __init__(self):
        self.program = nd.Program()
        self.block = self.program.global_block()
        self.last = self.block.create_var("x", [2, 4])
        self.made = 0

    def op(self, kind, *others, scope="", shape=(2, 4), dtype="float32", **attrs):
        block = self.program.current_block()
        out = block.create_var(f"v{self.made}", shape, dtype)
        block.append_op(kind, {"X": self.last, "Y": list(others)}, {"Out": out}, attrs, scope)
        self.last, self.made = out, self.made + 1
        return out

    def weight(self, name, values):
        weight = self.block.create_parameter(name, values.shape)
        weight.data = read_array(values)
        return weight

    def layer(self, scope, change=None, named=True):
        start, inside = self.last, scope if named else ""
        weight = self.weight(f"{scope}.w", np.full((4, 4), self.made, np.float32))
        scale = self.block.create_var(f"{scope}.scale", [], persistable=True)
        scale.is_constant, scale.data = True, read_array(np.array(3.0 if change == "constant" else 2.0))
        table = np.zeros(2000)
        table[1000] = change == "array"
        hidden = self.op("matmul", weight, scope=inside, table=table)
        self.op("scale", scale, scope=inside, shape=(2, 5) if change == "shape" else (2, 4))
        self.op(
            "tanh" if change == "type" else "relu", scope=inside, axis=1.0 if change == "attribute" else 1
        )
        self.op("cast", scope=inside, dtype="float16" if change == "dtype" else "float32")
        outer, body = self.last, self.program.create_block()
        self.op("cos" if change == "body" else "sin", scope=inside)
        self.program.rollback()
        self.last = outer
        self.op("while", scope=inside, sub_block=body)
        for _ in range(7 if change == "length" else 6):
            self.op("neg", scope=inside)
        self.op("add", hidden if change == "wiring" else start, scope=inside)


def layered(changes, named=True):
    net = Net()
    for number, change in enumerate(changes):
        net.layer(f"model.h.{number}", change, named)
    return net.program


def flat(length):
    """No two ops are alike."""
    net = Net()
    for number in range(length):
        out = net.block.vars[f"v{number}"] = Variable(f"v{number}", (2,), "float32")
        net.block.ops.append(Operator("add", {"X": [net.last]}, {"Out": [out]}, {"k": number}))
        net.last = out
    return net.program


def groups(outliner, items):
    for item in items:
        if isinstance(item, Group):
            yield item
            yield from groups(outliner, outliner.contents(item))


@st.composite
def programs(draw):
    net = Net()
    pieces = st.tuples(st.sampled_from(["layer", "bare layer", "run", "scoped run"]), st.integers(1, 14))
    for position, (piece, number) in enumerate(draw(st.lists(pieces, max_size=6))):
        for index in range(number):
            if "layer" in piece:
                change = draw(st.sampled_from([None] * 20 + CHANGES))
                net.layer(f"part{position}.h.{index}", change, piece == "layer")
            else:
                scope = draw(st.sampled_from(["a", "a.b", "a.0", "a.0.1", "<b>"])) if piece != "run" else ""
                net.op(draw(st.sampled_from(["abs", "exp"])), scope=scope, note=draw(st.text(max_size=3)))
    return net.program


@settings(max_examples=40)
@given(st.lists(st.sampled_from([None] * 6 + CHANGES), min_size=2, max_size=10))
def test_only_equal_layers_fold_together(changes):
    text = nd.to_text(layered(changes), depth=1, scope="model")
    for first, last, times in re.findall(r"h\.(\d+) … h\.(\d+) ×(\d+)", text):
        folded = changes[int(first) : int(last) + 1]
        assert folded == folded[: len(folded) // int(times)] * int(times)
    if len(set(changes)) == 1:
        assert f"h.0 … h.{len(changes) - 1} ×{len(changes)}" in text


@pytest.mark.parametrize("change", CHANGES)
def test_each_kind_of_difference_keeps_a_layer_apart(change):
    changes = [None, None, None, change, None, None]
    text = nd.to_text(layered(changes), depth=1)
    assert "h.0 … h.2 ×3" in text and "▸ h.3 → " in text and "h.4 … h.5 ×2" in text
    bare = nd.to_text(layered(changes, named=False), depth=0)
    assert "×3" in bare and "×6" not in bare


def test_bookkeeping_does_not_keep_layers_apart():
    program = layered([None] * 8)
    for number, op in enumerate(program.blocks[0].ops):
        op.attrs["id"], op.bookkeeping = number, frozenset({"id"})
    assert "h.0 … h.7 ×8" in nd.to_text(program)


@settings(max_examples=25)
@given(programs())
def test_nothing_is_lost_and_both_media_agree(program):
    names = sorted(op.writes()[0].name for block in program.blocks for op in block.ops)
    opened = nd.to_text(program, depth=1000, linewidth=1000)
    assert sorted(STATEMENT.findall("\n".join(lines_of(opened)))) == names
    page = Page(nd.to_html(program))
    page.assert_within_budget()
    assert sorted(STATEMENT.findall("\n".join(page.code))) == names
    assert Page(nd.to_html(program, full=True)).code == lines_of(str(program))


@settings(max_examples=25)
@given(programs())
def test_folds_keep_execution_order(program):
    ops, outliner = program.blocks[0].ops, Outliner(condense=True)

    def flattened(items):
        return [op for item in items for op in (item.ops if isinstance(item, Group) else [item])]

    top = outliner.arrange(ops)
    assert flattened(top) == ops
    assert all(flattened(outliner.contents(group)) == list(group.ops) for group in groups(outliner, top))


@settings(max_examples=25)
@given(programs())
def test_the_footer_names_a_scope_that_opens(program):
    text = nd.to_text(program)
    assert len(text.splitlines()) <= (70 if "▸" in text else 200)
    if match := re.search(r'scope="(.*)"', text):
        assert "▸" not in nd.to_text(program, scope=match[1])


def test_a_long_run_between_scopes_folds_and_its_range_is_a_scope():
    net = Net()
    for number in range(46):
        net.op("add", k=number)
    for number in range(8):
        net.layer(f"h.{number}")
    assert "▸ ops 0:46 46 add" in nd.to_text(net.program)
    assert nd.to_text(net.program, scope="ops 0:46").count("= add(") == 46


def test_control_flow_stays_out_of_a_folded_run():
    net = Net()
    for number in range(8):
        net.layer(f"h.{number}")
    body = net.program.create_block()
    net.program.rollback()
    for number in range(41):
        net.op("while", sub_block=body) if number == 20 else net.op("add", k=number)
    assert "= while(" in nd.to_text(net.program, depth=0)


@pytest.mark.parametrize("length", [20, 38])
def test_the_forward_pass_opens_before_the_backward_one(length):
    program = flat(length + 1000)
    for number, op in enumerate(program.blocks[0].ops):
        op.phase = "forward" if number < length else "backward"
    text = nd.to_text(program)
    assert "▾ forward" in text and "▸ backward" in text


def test_a_scope_is_a_whole_name_not_a_prefix():
    text = nd.to_text(layered([None] * 12), scope="model.h.1")
    assert "model.h.1.w" in text and "model.h.10" not in text


@pytest.mark.parametrize(
    ("scope", "hint"),
    [("h.3", "'model.h.3'"), ("modle.h.2", "'model.h.2'"), ("zzzzzzzz", "the outermost are 'model'")],
)
def test_an_unknown_scope_suggests_near_ones(scope, hint):
    with pytest.raises(ValueError, match=re.escape(hint)):
        nd.to_text(layered([None] * 4), scope=scope)


def test_depth_opens_layers_before_lists_of_parameters():
    text = nd.to_text(layered([None] * 12), depth=3)
    assert "▾ h.0 → " in text and "▸ params 12" in text and "▸ h.1 … h.11 same as h.0" in text


def test_scopes_are_recovered_from_the_names_of_parameters():
    net = Net()
    for number in range(3):
        start = net.last
        for name in ("conv1", "conv2"):
            net.op("conv", net.weight(f"layer1.{number}.{name}.weight", np.ones(4)))
            net.op("relu")
        net.op("add", start)
    net.op("linear", net.weight("fc.weight", np.ones(4)))
    scope_by_parameters(net.block.ops)
    assert "layer1.0 … layer1.2 ×3" in nd.to_text(net.program, depth=0)
    assert net.block.ops[-1].scope == "fc"


def with_weights(size):
    net = Net()
    for number in range(60):
        values = np.arange(size, dtype=np.float32) if number == 41 else np.ones(20, np.float32)
        values[5] = np.nan if number == 41 else 1
        net.op("mul", net.weight(f"w{number}", values))
    return net.program


def test_a_nan_in_a_closed_fold_is_on_the_first_line():
    program = with_weights(20)
    assert "NaN in w41" in nd.to_text(program).splitlines()[0]
    assert "NaN" not in nd.to_text(program, stats=False)
    assert "1 NaN at [5]" in nd.to_text(program.blocks[0].var("w41"))


def test_text_leaves_large_weights_unscanned_and_says_so():
    program = with_weights(2**25)
    assert "weights not scanned" in nd.to_text(program).splitlines()[0]
    assert "NaN in w41" in nd.to_text(program, stats=True).splitlines()[0]
    assert "NaN in w41" in Page(nd.to_html(program)).code[0]


def test_blocks_nested_a_thousand_deep():
    net = Net()
    for _ in range(1000):
        outer, body = net.program.current_block(), net.program.create_block()
        outer.append_op("while", {"X": net.last}, attrs={"sub_block": body})
    net.op("abs")
    for source in (net.program, net.block, net.block.ops[0]):
        for syntax in ("compact", "paddle"):
            assert len(nd.to_text(source, syntax=syntax).splitlines()) <= 60
            Page(nd.to_html(source, syntax=syntax)).assert_within_budget()
        assert str(source).count("while(") == 1000 and "abs(x)" in str(source)
    assert "abs(x)" in nd.to_text(net.program, scope="block 995")


def test_a_block_that_runs_itself_and_bodies_shared_many_times_over():
    net = Net()
    blocks = [net.block, *(net.program.create_block() for _ in range(60))]
    for outer, inner in zip(blocks, [*blocks[1:], blocks[1]]):
        for _ in range(3):
            outer.append_op("call", {"X": "x"}, attrs={"body": inner})
    assert len(nd.to_text(net.program).splitlines()) <= 60
    assert str(net.program).count("call(") == 183


def test_a_very_long_program_is_bounded_and_counts_what_it_leaves_out():
    program = flat(160_000)
    assert len(nd.to_text(program).splitlines()) <= 60
    page = Page(nd.to_html(program))
    page.assert_within_budget()
    left_out = [
        int(number.replace(",", "")) for number in re.findall(r"… ([\d,]+) more ops? left", page.text)
    ]
    assert sum(left_out) + len(STATEMENT.findall("\n".join(page.code))) == 160_000


def test_huge_attributes_and_operand_lists_are_clipped():
    net = Net()
    cyclic = []
    cyclic.append(cyclic)
    net.op("big", text="a" * 10**8, numbers=list(range(10**5)), cyclic=cyclic)
    outputs = [net.block.create_var(f"o{number}", [1]) for number in range(3000)]
    net.block.append_op("split", {"X": net.last}, {"Out": outputs}, {f"a{n}": n for n in range(3000)})
    net.op("concat", *outputs)
    text = nd.to_text(net.program)
    assert "99,999,928 more" in text and "… 2,991 more" in text and "… 2,982 more" in text
    assert len(text) < 4000
    Page(nd.to_html(net.program)).assert_within_budget()


def test_a_small_tensor_attribute_shows_its_values_at_any_rank():
    net = Net()
    net.op("constant", value=read_array(np.float32([[[0.1, 2]], [[3, np.inf]]])))
    assert "value=f32[2, 1, 2]([[[0.1, 2.0]], [[3.0, inf]]])" in str(net.program)


def test_a_scope_is_titled_by_its_main_result():
    net = Net()
    net.op("abs", scope="drop")
    mask, out = net.block.create_var("mask", [2], "uint8"), net.block.create_var("out", [2])
    net.block.append_op("dropout", {"X": net.last}, {"Mask": mask, "Out": out}, scope="drop")
    assert "drop → f32[2]" in str(net.program)


def test_attributes_that_are_equal_in_python_keep_their_own_spelling():
    net = Net()
    for value in (1, True, 1.0, (1,), (True,), 0.0, -0.0):
        net.op("f", k=value)
    assert re.findall(r"k=(.*)\)", str(net.program)) == ["1", "True", "1.0", "(1,)", "(True,)", "0.0", "-0.0"]
