"""What a training checkpoint holds beside tensors: its arguments, paths, and NumPy's numbers and arrays.

NumPy's own unpickling trusts a file's word on what is a pointer. These stand-ins take only bytes and a type.
"""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from torch import serialization

_PLAIN_DTYPE = re.compile(r"[biufcSU]\d+")


class _StandIn:
    """Unpickling makes an object first, and says what is in it afterwards."""

    value: Any = None


class _Dtype(_StandIn):
    def __init__(self, code: str, *_: Any) -> None:
        if not _PLAIN_DTYPE.fullmatch(code):
            raise MoreThanData(f"a NumPy array of type {code[:20]}")
        self.value = np.dtype(code)

    def __setstate__(self, state: Any) -> None:
        self.value = self.value.newbyteorder(state[1])


class _Array(_StandIn):
    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        _, shape, dtype, column_major, data = state
        self.value = _values(dtype, data).reshape(shape, order="F" if column_major else "C")


class MoreThanData(Exception):
    pass


def _values(dtype: _Dtype, data: bytes) -> Any:
    return np.frombuffer(data, dtype.value).copy()


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    return _values(dtype, data)[0]


def _no_bytes() -> bytes:
    return b""


_ALLOWED: list[Any] = [
    (argparse.Namespace, "argparse.Namespace"),
    (_no_bytes, "builtins.bytes"),
    (_Dtype, "numpy.dtype"),
    (_Array, "numpy.ndarray"),
    *[(_Array, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")],
    *[(_scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")],
    *[(PurePosixPath, f"{home}.PosixPath") for home in ("pathlib", "pathlib._local")],
    *[(PureWindowsPath, f"{home}.WindowsPath") for home in ("pathlib", "pathlib._local")],
]


@contextmanager
def allowed() -> Iterator[None]:
    """Lets PyTorch unpickle these too. They win over the user's of the same name, as the two do not mix."""
    users, names = serialization.get_safe_globals(), {name for _, name in _ALLOWED}
    try:
        _allow_only([each for each in users if _name_of(each) not in names] + _ALLOWED)
        yield
    finally:
        _allow_only(users)


def _allow_only(entries: list[Any]) -> None:
    serialization.clear_safe_globals()
    serialization.add_safe_globals(entries)


def _name_of(entry: Any) -> Any:
    return entry[1] if isinstance(entry, tuple) else f"{entry.__module__}.{entry.__qualname__}"


def settled(obj: Any, seen: dict[int, tuple[Any, Any]]) -> Any:
    """`obj`, with the real thing in the place of each stand-in."""
    if isinstance(obj, _StandIn):
        return obj.value
    if not isinstance(obj, tuple | list | dict) and type(getattr(obj, "__dict__", None)) is not dict:
        return obj
    if id(obj) not in seen:
        seen[id(obj)] = obj, obj
        if type(obj) is tuple:
            seen[id(obj)] = obj, tuple([settled(each, seen) for each in obj])
        elif isinstance(obj, list):
            obj[:] = [settled(each, seen) for each in obj]
        elif not isinstance(obj, tuple):
            members = obj if isinstance(obj, dict) else vars(obj)
            for key, each in members.items():
                members[key] = settled(each, seen)
    return seen[id(obj)][1]
