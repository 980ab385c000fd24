"""`%load_ext nbdisplay`.

It wraps `format` on the shell's display formatter. IPython's own registries cannot do the job:
they capture every subclass, fire inside lists, and ignore our text for a dict.
"""

import os
import shlex
import sys
from collections.abc import Collection
from typing import Any

from .. import adapters, settings
from ..adapters import containers
from ..model.displayable import Displayable

_TEXT, _HTML = "text/plain", "text/html"
_MAGIC = "nbdisplay"
_Bundle = tuple[dict[str, Any], dict[str, Any]]


class _Hook:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.formatter = shell.display_formatter
        self.fallback = self.formatter.format
        self.shadowed = vars(self.formatter).get("format")
        self.shadowed_magic = shell.magics_manager.magics["line"].get(_MAGIC)
        self.active = True

    def __call__(self, obj: Any, include: Any = None, exclude: Any = None) -> _Bundle:
        bundle = None
        try:
            if self.active and self._takes(obj):
                bundle = self._format(obj, include, exclude)
        except Exception as error:
            if os.environ.get("NBDISPLAY_STRICT"):
                raise
            reason = ascii(f"{type(error).__name__}: {error}"[:200])[1:-1]
            print(f"nbdisplay could not show this {type(obj).__name__} ({reason})", file=sys.stderr)
        return bundle or self.fallback(obj, include=include, exclude=exclude)

    def _takes(self, obj: Any) -> bool:
        if not isinstance(obj, Displayable):
            kind = _kind(obj) or (containers.holds_tensor(obj, self._is_ours) and "containers")
            if not kind or kind not in settings.chosen({}).get("auto", settings.KINDS):
                return False
        return not self._has_user_printer(obj)

    def _is_ours(self, item: Any) -> bool:
        """IPython uses a user's printer inside containers too."""
        return _is_tensor(item) and not self._has_user_printer(item)

    def _has_user_printer(self, obj: Any) -> bool:
        formatter = self.formatter
        classes = type(obj).__mro__[:-1]
        for each in (
            *formatter.formatters.values(),
            formatter.mimebundle_formatter,
            formatter.ipython_display_formatter,
        ):
            printers = [each.singleton_printers.get(id(obj))]
            printers += [each.type_printers.get(cls) for cls in classes]
            printers += [each.deferred_printers.get((cls.__module__, cls.__name__)) for cls in classes]
            if any(found and getattr(found, "__module__", "") != "IPython.lib.pretty" for found in printers):
                return True
        return False

    def _format(
        self, obj: Any, include: Collection[str] | None, exclude: Collection[str] | None
    ) -> _Bundle | None:
        from .pipeline import as_html, as_screen_text, view_of

        wanted = [
            mime
            for mime in (_TEXT, _HTML)
            if self.formatter.formatters[mime].enabled
            and mime in (include or [mime])
            and mime not in (exclude or [])
        ]

        def bundle(document: Any) -> _Bundle:
            data = {_TEXT: as_screen_text(document)} if _TEXT in wanted else {}
            if _HTML in wanted and not (document.brief and data):
                data[_HTML] = as_html(document)
            return data, {}

        return view_of(obj, {}, bundle) if wanted else None


def _kind(obj: Any) -> str | None:
    """Which of the `auto` kinds an adapter takes the object for."""
    match = adapters.find(type(obj))
    if match is None or match.own_repr or (match.adapter.wanted and not match.adapter.wanted(obj)):
        return None
    return match.adapter.kind


def _is_tensor(obj: Any) -> bool:
    if isinstance(obj, Displayable):
        return hasattr(obj, "__array__")
    return _kind(obj) == "tensors"


def load_ipython_extension(shell: Any) -> None:
    if getattr(shell, "_nbdisplay_hook", None):
        return
    shell._nbdisplay_hook = shell.display_formatter.format = _Hook(shell)
    shell.register_magic_function(_magic, "line", _MAGIC)


def unload_ipython_extension(shell: Any) -> None:
    hook = vars(shell).pop("_nbdisplay_hook", None)
    if hook is None:
        return
    # If something has wrapped the hook since, it stays in the chain and passes everything through.
    hook.active = False
    if vars(hook.formatter).get("format") is hook:
        del hook.formatter.format
        if hook.shadowed:
            hook.formatter.format = hook.shadowed
    magics = shell.magics_manager
    vars(magics.user_magics).pop(_MAGIC, None)
    magics.magics["line"].pop(_MAGIC, None)
    if hook.shadowed_magic:
        magics.magics["line"][_MAGIC] = hook.shadowed_magic


def _magic(line: str) -> None:
    """Set nbdisplay's options, as in `%nbdisplay precision=3 stats=False`. Bare, list them."""
    from IPython.core.error import UsageError

    if not line.strip():
        for name, value in settings.Options(**settings.chosen({}))._asdict().items():
            print(f"{name:<18} {value!r}")
        return
    try:
        settings.set_options(**dict(map(settings.parsed, shlex.split(line, comments=True))))
    except ValueError as error:
        raise UsageError(str(error)) from None
