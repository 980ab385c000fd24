"""Classes that are registered as JAX pytrees."""

from typing import Any

import jax

from ..containers import Contents


def is_node(cls: type) -> bool:
    return bool(jax.tree_util.is_tree_node(cls))


def contents(source: Any) -> Contents:
    children = jax.tree_util.tree_flatten_with_path(source, is_leaf=lambda node: node is not source)[0]
    keys = [jax.tree_util.keystr(path, simple=True) for path, _ in children]
    return Contents("fields", len(keys), keys, [child for _, child in children])
