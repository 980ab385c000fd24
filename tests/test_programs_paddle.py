import gc
import re

import pytest
from support import Page, need

import nbdisplay as nd

paddle = need("paddle")

import paddle_programs  # noqa: E402
from paddle_programs import IS_V2, building  # noqa: E402
from program_contract import check  # noqa: E402

only_pir = pytest.mark.skipif(IS_V2, reason="PIR came with Paddle 3")


def pir_ops(block):
    return [
        each for op in block.ops for each in (op, *(inner for body in op.blocks() for inner in pir_ops(body)))
    ]


def op_types(program):
    if isinstance(program, paddle.base.framework.Program):
        return [op.type for block in program.blocks for op in block.ops]
    return [op.name() for op in pir_ops(program.global_block())]


@pytest.fixture(scope="module")
def control_flow():
    return paddle_programs.control_flow()


@pytest.fixture(scope="module", params=["legacy", pytest.param("pir", marks=only_pir)])
def resnet(request):
    return paddle_programs.resnet(legacy=request.param == "legacy")


def legacy_by_hand():
    """Paddle 3 has no legacy cond or while_loop, but it can hold their ops."""
    with building(legacy=True) as main:
        block = main.global_block()
        x, flag = paddle.static.data("x", [-1, 4]), paddle.static.data("flag", [1], "bool")
        loss = paddle.mean(paddle.static.nn.fc(x, 3))
        paddle.optimizer.Adam(0.1).minimize(loss)
        scopes = block.create_var(name="scopes", type=paddle.base.core.VarDesc.VarType.STEP_SCOPES)
        for kind, inputs, steps in (
            ("conditional_block", {"Cond": flag, "Input": x}, "Scope"),
            ("while", {"Condition": flag, "X": x}, "StepScopes"),
        ):
            body = main._create_block()
            body.append_op(type="scale", inputs={"X": x}, outputs={"Out": x}, attrs={"scale": 0.9})
            main._rollback()
            block.append_op(
                type=kind, inputs=inputs, outputs={"Out": x, steps: scopes}, attrs={"sub_block": body}
            )
    return main


def assert_spelled_as_paddle_does(program):
    parts = [program, *program.blocks]
    parts += [
        part for block in program.blocks for part in (*block.ops[:200], *list(block.vars.values())[:200])
    ]
    with building(legacy=True):
        expected = [str(part) for part in parts]
        with_stacks = program._to_readable_code(skip_op_callstack=False)
    assert [nd.to_text(part, syntax="paddle", full=True) for part in parts] == expected
    assert nd.program(program).to_readable_code(skip_op_callstack=False) == with_stacks


def test_paddles_syntax_is_exact_with_branches_loops_gradients_and_an_optimizer(control_flow):
    for program in [legacy_by_hand(), *([control_flow] if IS_V2 else [])]:
        assert {"conditional_block", "while", "adam", "reduce_mean_grad"} <= set(op_types(program))
        assert_spelled_as_paddle_does(program)
        check(program, op_types(program))


def test_control_flow_nests_under_its_op(control_flow):
    check(control_flow, op_types(control_flow))
    text = nd.to_text(control_flow, full=True)
    assert re.search(r"\n( +).*(if|conditional_block)\(.*\{ // block \d+\n(\1 .*\n|\n)*\1 .*tanh\(", text)
    assert re.search(r"\n( +).*while\(.*\{ // block \d+\n(\1 .*\n|\n)*\1 .*scale\(", text)
    assert re.findall(r"▾ (forward|backward|optimizer)\n", text) == ["forward", "backward", "optimizer"]


def test_resnet_reads_as_one_screen(resnet):
    check(resnet, op_types(resnet))
    text = nd.to_text(resnet)
    assert len(text.split("\n")) <= 60 and "25.6 M params" in text
    assert all(f" {phase} " in text for phase in ("forward", "backward", "optimizer"))
    assert re.search(r"conv2d\(.*conv2d_0\.w_0", nd.to_text(resnet, scope="forward", full=True))
    assert "/site-packages/" not in nd.to_html(resnet)
    if isinstance(resnet, paddle.base.framework.Program):
        assert_spelled_as_paddle_does(resnet)


def test_call_stacks_show_on_request(control_flow):
    for view in (nd.to_text, lambda *args, **options: Page(nd.to_html(*args, **options)).text):
        assert "in control_flow" in view(control_flow, full=True, skip_op_callstack=False)
        assert "in control_flow" not in view(control_flow, full=True)


def test_reading_changes_neither_the_program_nor_the_mode(control_flow):
    before = str(control_flow)
    nd.show(control_flow)
    assert str(control_flow) == before and paddle.in_dynamic_mode()


@only_pir
def test_details_lose_nothing_of_pirs_own_print(control_flow):
    ours = nd.to_text(control_flow, full=True, details=True)
    assert "stop_gradient" not in nd.to_text(control_flow, full=True)
    for op in pir_ops(control_flow.global_block()):
        assert f"{op.name()}(" in ours
        assert all(f"{name}=" in ours for name in op.attrs() if name != "op_callstack")
    assert re.search(
        r"while\(.*\{ // block \d+\n +arg %arg_0 : f32\[1\]", nd.to_text(control_flow, full=True)
    )


@only_pir
def test_pir_parts_show_alone_and_a_copy_outlives_its_program():
    main = paddle_programs.control_flow()
    ops = {op.name(): op for op in reversed(main.global_block().ops)}
    assert nd.to_text(ops["pd_op.matmul"].operand_source(0)) == "var x : f32[?, 4]"
    assert "f32[?, 6] = matmul(x, linear_0.w_0" in nd.to_text(ops["pd_op.matmul"])
    assert ["tanh(" in nd.to_text(body) for body in ops["pd_op.if"].blocks()] == [True, False]
    copy, text = nd.program(main), nd.to_text(main, full=True)
    del main, ops
    gc.collect()
    assert str(copy) == text
