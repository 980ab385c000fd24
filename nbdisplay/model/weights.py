"""The tensors of a file, by name."""

from typing import Any

from .displayable import Displayable


class Weights(dict[Any, Any]):
    """An ordinary dict that displays itself, with or without the extension."""

    __slots__ = ()
    _repr_html_ = Displayable._repr_html_
    _repr_pretty_ = Displayable._repr_pretty_
