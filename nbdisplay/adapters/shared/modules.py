"""What the layer classes of all frameworks have in common."""

from collections.abc import Callable, Iterable
from typing import Any

from ...model.tree import Entry, Other, Role, Tree

Members = Iterable[tuple[str, Any]]


def layer(
    kind: str, describe: Callable[[], Any], training: bool, params: Members, buffers: Members, inner: Members
) -> Tree:
    """One level of a model. The reader goes on into its members."""
    roles: tuple[tuple[Role, Members], ...] = (("param", params), ("buffer", buffers), ("", inner))
    entries = [
        Entry(str(name), Other(member), role)
        for role, members in roles
        for name, member in members
        if member is not None
    ]
    try:
        settings = str(describe())
    except Exception as error:
        settings = f"<its description raised {type(error).__name__}>"
    return Tree(kind, entries, syntax="module", settings=settings, training=bool(training))
