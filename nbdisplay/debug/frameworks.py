"""Finds the adapters that can host the ops, among the frameworks that the user has imported."""

import sys
from functools import cache
from pathlib import Path

from .. import adapters
from ..adapters.shared.debug_host import DebugHost
from .running import run_encoded


@cache
def host_of(package: str | None) -> DebugHost | None:
    module = adapters.job(package, "debug") if package else None
    return module.Host(run_encoded) if module else None


def imported_hosts() -> list[DebugHost]:
    return [host for name in _packages() if sys.modules.get(name) and (host := host_of(name))]


@cache
def _packages() -> list[str]:
    """The adapter packages with a `debug` module. Finding them imports none."""
    return sorted(path.parent.name for path in Path(adapters.__file__).parent.glob("*/debug.py"))
