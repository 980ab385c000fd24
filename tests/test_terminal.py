"""Terminal IPython, through a real pseudo-terminal."""

import os
import sys

import pexpect
import pytest

pytestmark = pytest.mark.slow


def session(tmp_path, lines, columns=70, **environment):
    """What each line printed."""
    kept = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")}
    child = pexpect.spawn(
        sys.executable,
        ["-m", "IPython", "--simple-prompt", "--no-banner", "--ext=nbdisplay"],
        env={**kept, "TERM": "xterm", "IPYTHONDIR": str(tmp_path), **environment},
        dimensions=(24, columns),
        encoding="utf-8",
        timeout=120,
        echo=False,
    )
    child.expect(r"In \[\d+\]: ")
    outputs = []
    for line in ["import numpy as np, nbdisplay as nd", *lines]:
        child.sendline(line)
        if "forever" in line:
            child.expect("scanning")
            child.sendintr()
        child.expect(r"In \[\d+\]: ")
        outputs.append(child.before.replace("\r", ""))
    child.close(force=True)
    return outputs[1:]


def test_colour_and_interruption(tmp_path):
    forever = "nd.summarize(np.lib.stride_tricks.sliding_window_view(np.zeros(10**7), 10**6))  # forever"
    tensor, view, interrupted, after = session(
        tmp_path,
        ["np.array([[1, np.nan]] * 20)", "nd.show({'\\x1b[2J': np.ones(30)})", forever, "np.arange(2)"],
    )
    assert "\x1b[1;31m20 NaN, first at [0, 1]\x1b[0m" in tensor
    assert "\x1b[32mf64[30]" in view and "\\x1b[2J" in view and "\x1b[2J" not in view
    assert "KeyboardInterrupt" in interrupted and "[0, 1]" in after


def test_no_color_and_the_width_of_the_window(tmp_path):
    (text,) = session(tmp_path, ["np.arange(200) / 7"], columns=50, NO_COLOR="1")
    assert "\x1b" not in text and "28.4286]" in text
    assert 40 < max(map(len, text.split("\n"))) <= 50
