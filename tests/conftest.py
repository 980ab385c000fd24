import contextlib
import os

import pytest
from hypothesis import HealthCheck, settings

from nbdisplay import settings as nbdisplay_settings

# A failed automatic display raises, here and in the shells and kernels that tests start.
os.environ["NBDISPLAY_STRICT"] = "1"
# Several devices on the CPU, for sharded arrays.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def default_options():
    yield
    nbdisplay_settings._session.clear()


@pytest.fixture(scope="module")
def browser():
    from lab import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    from lab import Lab

    with contextlib.closing(Lab(browser, tmp_path_factory.mktemp("lab"))) as started:
        yield started
