"""nd.diff on Paddle's programs, in both IRs, and on its tensors and layers."""

import numpy as np
import pytest
from support import need

import nbdisplay as nd

paddle = need("paddle")
programs = need("paddle_programs")
both_irs = pytest.mark.parametrize("legacy", [True] if programs.IS_V2 else [True, False])


def loss(scale=2.0):
    x = paddle.static.data("x", [-1, 4])
    for _ in range(3):
        x = paddle.scale(paddle.nn.functional.relu(paddle.nn.Linear(4, 4)(x)), scale)
    return x.mean()


@both_irs
def test_minimize_only_adds(legacy):
    with programs.building(legacy) as main:
        value = loss()
        before = nd.program(main)
        paddle.optimizer.SGD(0.1).minimize(value)
    diff = nd.diff(before, main)
    assert not diff.removed and not diff.changed
    assert {op.phase for op in diff.added} == {"backward", "optimizer"}
    assert "+ optimizer 6 ops: sgd" in str(diff) and "relu_grad ×3" in str(diff)


@both_irs
@pytest.mark.parametrize("spent", [1, 5])
def test_renumbering_is_no_change(legacy, spent):
    def built(spent=0, scale=2.0):
        with programs.building(legacy) as main:
            for _ in range(spent):
                for kind in ("linear", "relu", "scale"):
                    paddle.utils.unique_name.generate(kind)
            paddle.optimizer.Adam(0.1).minimize(loss(scale))
        return main

    assert str(nd.program(built())) != str(nd.program(built(spent)))
    assert nd.diff(built(), built(spent)).equal
    diff = nd.diff(built(), built(spent, 3.0))
    assert not diff.added and not diff.removed and not diff.added_vars
    assert {(part.old, part.new) for change in diff.changed for part in change.parts} == {(2, 3)}


def test_control_flow():
    assert nd.diff(programs.control_flow(), programs.control_flow()).equal


def test_tensors_and_layers():
    array = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert nd.diff(paddle.to_tensor(array), array).equal
    assert "equal after transpose" in str(nd.diff(paddle.to_tensor(array).T, array))
    diff = nd.diff(paddle.nn.Linear(4, 4), paddle.nn.Linear(4, 4))
    assert diff.differing == ["weight"]


class Looping(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = paddle.nn.Linear(4, 4), paddle.nn.Linear(4, 4)

    def forward(self, x):
        while x.sum() < 3:
            x = self.first(x) if x.mean() > 0 else self.second(x)
        return x


def test_the_order_in_which_control_flow_lists_its_variables_is_no_change():
    first, *others = (nd.program(Looping(), paddle.ones([2, 4])) for _ in range(4))
    assert all(nd.diff(first, other).same_structure for other in others)


@both_irs
def test_the_header_and_the_diff_count_the_same_ops(legacy):
    with programs.building(legacy) as main:
        loss()
    count = len(nd.diff(main, main).matches)
    assert f"· {count} ops ·" in nd.to_text(main).splitlines()[0]
