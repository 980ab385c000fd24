import os

import nbval.kernel
import pytest
from local_kernel import LocalKernelManager

nbval.kernel.KernelManager = LocalKernelManager


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """A notebook's kernel starts here. On a slow machine a progress bar would be an extra output."""
    os.environ.update(NBDISPLAY_PROGRESS="0", NBDISPLAY_STRICT="1")
    try:
        return (yield)
    finally:
        del os.environ["NBDISPLAY_PROGRESS"]
