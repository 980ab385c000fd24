"""File formats that need no framework, and what the frameworks' file readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LONGEST_REASON = 240


class LoadError(ValueError):
    """A file that cannot be read, or that could be read only by running code from it."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


def truncated(path: Path, what: str, needed: int, present: int) -> LoadError:
    return LoadError(path, f"truncated: {what} needs {needed:,} bytes, and there are {max(present, 0):,}")


@contextmanager
def parsing(path: Path, what: str) -> Iterator[None]:
    """A parser raises almost anything on damaged input. Say which file it was, in one line."""
    try:
        yield
    except (LoadError, FileNotFoundError, PermissionError, ImportError):
        raise
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if any(map(str.isalpha, line))]
        reason = lines[0][:_LONGEST_REASON] if lines else type(error).__name__
        if isinstance(error, KeyError):
            reason = f"no {reason}"
        raise LoadError(path, f"truncated, damaged or not {what} ({reason})") from error


def companion(path: Path, name: str) -> Path:
    """A file that `path` refers to by name. Links are followed, as model caches are made of them."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise LoadError(path, f"refers to {name!r}, which is outside its folder")
    return path.parent / name
