"""The `nbdisplay` command."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import nbdisplay

from .. import settings
from . import console

_DIFFERENT, _TROUBLE, _INTERRUPTED = 1, 2, 130
_SWITCH = argparse.BooleanOptionalAction
_OPTIONS: dict[str, dict[str, Any]] = {
    "scope": {"metavar": "PATH", "help": "show one scope or key prefix"},
    "depth": {"type": int, "metavar": "N", "help": "open folds to this depth"},
    "full": {"action": "store_true", "help": "open every fold, and lift the size limits"},
    "stats": {"action": _SWITCH, "help": "scan the values (default: if there are at most 2**30)"},
    "details": {"action": "store_true", "help": "show empty and bookkeeping attributes too"},
    "skip_op_callstack": {"action": _SWITCH, "help": "leave out each op's call stack (default: yes)"},
    "syntax": {"choices": ("compact", "paddle"), "help": "how ops are spelled (default: compact)"},
    "precision": {"type": int, "metavar": "N", "help": "digits after the point (default: 4)"},
    "sci_mode": {"action": _SWITCH, "help": "scientific notation (default: chosen from the values)"},
    "threshold": {"type": int, "metavar": "N", "help": "elide tensors of more values (default: 1000)"},
    "edgeitems": {"type": int, "metavar": "N", "help": "values kept at each end of an axis (default: 3)"},
    "linewidth": {"type": int, "metavar": "N", "help": "width of text (default: the terminal's, else 100)"},
}
_FORMATS = (
    "It reads .onnx, .pdmodel, __model__, Paddle's .json, .mindir, .pt2, .npy, .npz, .safetensors, "
    ".index.json, and weights-only .pt, .pth and .bin. No code in a file is run."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_TROUBLE, f"nbdisplay: {message}; see `{self.prog} --help`\n")


def _parser(compares: bool) -> _Parser:
    if compares:
        about = "Compare two files. Exits with 0 if they are equal, 1 if they differ, and 2 on trouble."
        parser = _Parser("nbdisplay diff", "%(prog)s A B [-o PAGE] [options]", about, _FORMATS)
        parser.add_argument("A", type=Path, help="the file before")
        parser.add_argument("B", type=Path, help="the file after")
        parser.add_argument("--rtol", type=float, metavar="X", help="relative tolerance (default: by dtype)")
        parser.add_argument("--atol", type=float, metavar="X", help="absolute tolerance (default: by dtype)")
    else:
        usage = "%(prog)s FILE [-o PAGE] [options]\n       %(prog)s diff A B [-o PAGE] [options]"
        parser = _Parser("nbdisplay", usage, "Show the program or the tensors in a file.", _FORMATS)
        parser.add_argument("FILE", type=Path, help="a model or its weights")
        parser.add_argument("--version", action="version", version=f"nbdisplay {nbdisplay.__version__}")
    parser.add_argument("-o", "--output", metavar="PAGE", help="write an HTML page; - is standard output")
    group = parser.add_argument_group("display options", "Each may also be given as name=value.")
    for name, how in _OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", default=None, **how)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    compares = words[:1] == ["diff"]
    console.accept_any_text()
    parser = _parser(compares)
    given, rest = parser.parse_known_args(words[compares:])
    if unknown := [word for word in rest if word.startswith("-") or "=" not in word]:
        parser.error(f"unexpected {unknown[0]!r}")
    try:
        # A view's hints are spelled as in Python, such as `stats=True`, and can be pasted as they are.
        options = {name: value for name in _OPTIONS if (value := getattr(given, name)) is not None}
        options = settings.checked(options | dict(map(settings.parsed, rest)))
        # Frameworks warn and log of much that has nothing to do with the file.
        os.environ.setdefault("GLOG_minloglevel", "2")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _run(given, [given.A, given.B] if compares else [given.FILE], options)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:  # Uncaught, it would exit with 1, which says that the files differ.
        print(f"nbdisplay: {_cause(error)}", file=sys.stderr)
        return _TROUBLE


def _run(given: argparse.Namespace, paths: list[Path], options: dict[str, Any]) -> int:
    from ..analysis.tensors.extent import fits_default_scan
    from .pipeline import as_html, as_screen_text, document_of, read

    if given.output not in (None, "-"):
        console.check_page_path(Path(given.output), paths)
    loaded = [nbdisplay.load(path) for path in paths]
    note = ""
    if len(loaded) == 2:
        shown = nbdisplay.diff(*loaded, rtol=given.rtol, atol=given.atol)
    else:
        shown = read(loaded[0])
        # Whoever names a file wants it read, though a notebook leaves what is on disk alone.
        if options.get("stats", "auto") == "auto":
            options["stats"] = fits_default_scan(shown)
            note = (
                "" if options["stats"] else "too large to scan by default; --stats does, within any --scope"
            )
    document = document_of(shown, options)
    if given.output is None:
        console.write_out(as_screen_text(document))
    else:
        _write_page(given.output, as_html(document), " → ".join(path.name for path in paths))
    if note:
        print(f"nbdisplay: {note}", file=sys.stderr)
    return _DIFFERENT if len(loaded) == 2 and not shown.equal else 0


def _write_page(output: str, view: str, title: str) -> None:
    from ..render.page import render_page

    page = render_page(view, title)
    if output == "-":
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        console.write_out(page.rstrip())
    else:
        Path(output).write_bytes(page.encode())


def _cause(error: Exception) -> str:
    from ..document import printable

    if isinstance(error, OSError) and error.filename and error.strerror:
        cause = f"{error.filename}: {error.strerror[0].lower()}{error.strerror[1:]}"
    elif isinstance(error, OSError | ValueError | TypeError | ImportError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error}"
    return printable(cause)
