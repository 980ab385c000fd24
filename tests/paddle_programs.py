"""Real Paddle programs, built in whichever IR is current."""

import contextlib
import warnings

import paddle
from paddle import static

IS_V2 = paddle.__version__.startswith("2.")


@contextlib.contextmanager
def building(legacy=IS_V2):
    """Yields the main program; leaves Paddle in dynamic mode."""
    paddle.enable_static()
    try:
        with contextlib.ExitStack() as stack, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if legacy and not IS_V2:
                stack.enter_context(paddle.pir_utils.OldIrGuard())
            main = static.Program()
            stack.enter_context(static.program_guard(main, static.Program()))
            stack.enter_context(paddle.utils.unique_name.guard())
            yield main
    finally:
        paddle.disable_static()


def resnet(legacy=IS_V2):
    with building(legacy) as main:
        image = static.data("image", [-1, 3, 224, 224])
        label = static.data("label", [-1, 1], "int64")
        loss = paddle.nn.functional.cross_entropy(paddle.vision.models.resnet50()(image), label)
        paddle.optimizer.Momentum(0.1).minimize(loss)
    return main


def control_flow():
    """A branch, a loop, gradients and Adam. Paddle 3 cannot build this in the legacy IR."""
    with building() as main:
        x = static.data("x", [-1, 4])
        h = paddle.nn.Linear(4, 6)(x)
        y = static.nn.cond(h.mean() > 0, lambda: paddle.tanh(h), lambda: h * 0.9)
        _, y = static.nn.while_loop(lambda i, v: i < 3, lambda i, v: [i + 1, v * 2.0], [paddle.zeros([1]), y])
        with static.name_scope("head"):
            loss = paddle.concat(paddle.split(y, 2, axis=1), axis=0).mean()
        paddle.optimizer.Adam(0.01).minimize(loss)
    return main
