import numpy as np
import pytest
from support import Page, lines_of

import nbdisplay as nd


@pytest.fixture
def program():
    program = nd.Program()
    block = program.current_block()
    x, flag = block.create_var("x", [-1, 23, "n"]), block.create_var("flag", [], np.bool_)
    w = block.create_parameter("w", [1104, 10])
    h, y = block.create_var("h", [None, 10]), block.create_var("y", [None, 10])
    block.append_op("mul", {"X": x, "Y": w}, {"Out": h}, {"x_num_col_dims": 1, "note": ""})
    body = program.create_block()
    body.append_op("scale", {"X": ["h"]}, {"Out": [y]}, {"scale": 2.0})
    program.rollback()
    block.append_op("conditional_block", {"Cond": flag}, {"Out": y}, {"sub_block": body})
    return program


def test_the_compact_syntax(program):
    assert str(program).split("\n") == [
        "Program  2 blocks · 3 ops · 11,040 params (43.1 KiB)",
        "{ // block 0",
        "    var x : f32[?, 23, n]",
        "    var flag : bool[]",
        "    persist trainable param w : f32[1104, 10]",
        "",
        "    h : f32[?, 10] = mul(x, w, x_num_col_dims=1)",
        "    y : f32[?, 10] = conditional_block(Cond=flag) { // block 1",
        "        y = scale(h, scale=2.0)",
        "    }",
        "}",
    ]
    assert [(block.idx, block.parent_idx) for block in program.blocks] == [(0, -1), (1, 0)]


def test_paddles_syntax():
    block = nd.Program().current_block()
    x = block.create_var(name="X", shape=[-1, 23, 48], dtype="float32")
    block.append_op(type="abs", inputs={"X": [x]}, outputs={"Out": [x]}, attrs={"op_role": 0})
    assert block.to_readable_code().split("\n") == [
        "{ // block_idx:0  parent_idx:-1  forward_idx:-1  backward_idx:-1",
        "    var X : DENSE_TENSOR.shape(-1, 23, 48).dtype(float32).stop_gradient(False)",
        "",
        "    {Out=['X']} = abs(inputs={X=['X']}, op_role = 0)",
        "}",
    ]


def test_each_part_displays_on_its_own(program):
    block = program.blocks[0]
    for part in (program, block, block.ops[0], block.vars["w"]):
        assert Page(part._repr_html_()).code[0] == lines_of(str(part))[0]
        assert "w" in part.to_readable_code() and len(part.to_string()) > len(str(part))


def test_call_stacks_and_empty_attributes_show_on_request(program):
    op = program.blocks[0].ops[0]
    assert "note=''" in op.to_string() and "note" not in str(op)
    assert 'block.append_op("mul"' in op.to_string()
    assert "test_builder.py" in op.to_readable_code(skip_op_callstack=False)
    assert "test_builder.py" in nd.to_html(program, skip_op_callstack=False)
    assert "test_builder.py" not in nd.to_html(program) + op.to_readable_code()
    assert "note" in Page(op._repr_html_()).text


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda p, b: b.append_op("abs", {"X": "nope"}), "'nope' is not declared in block 0"),
        (lambda p, b: b.append_op("abs", {"X": 3}), "expected a Variable or its name, not 3"),
        (
            lambda p, b: b.append_op("abs", {"X": nd.Program().current_block().create_var("x")}),
            "a different variable",
        ),
        (
            lambda p, b: b.append_op("if", attrs={"then": nd.Program().create_block()}),
            "not a nested block of this",
        ),
        (lambda p, b: b.append_op("abs", ["x"]), "inputs must be a dict"),
        (lambda p, b: b.create_var("x"), "'x' is already declared"),
        (lambda p, b: b.create_var("z", [1.5]), "holds 1.5"),
        (lambda p, b: b.create_parameter("z", [-1]), "needs a fully known shape"),
        (lambda p, b: p.rollback(), "no create_block"),
        (lambda p, b: p.to_readable_code(skip_op_callstack=1), "skip_op_callstack must be True or False"),
    ],
)
def test_misuse_names_the_cause_and_changes_nothing(program, misuse, message):
    before = program.to_string()
    with pytest.raises((TypeError, ValueError), match=message):
        misuse(program, program.blocks[0])
    assert program.to_string() == before
