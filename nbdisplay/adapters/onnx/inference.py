"""Fills in the types that a model leaves unsaid, with ONNX's own inference."""

import graphlib
from collections.abc import Iterator
from typing import Any

import onnx
from onnx import defs, shape_inference

FunctionKey = tuple[str, str, str]

_MOST_EXPANDED_OPS = 1_000_000
_INITIALIZERS_HAVE_TYPES = 4
"""Before this IR version, inference ignores an initializer that is not also an input."""


def function_key(function: Any) -> FunctionKey:
    return function.domain, function.name, function.overload


def call_key(node: Any) -> FunctionKey:
    return node.domain, node.op_type, node.overload


def nodes_within(nodes: Any) -> Iterator[Any]:
    """These nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g,) if attribute.HasField("g") else attribute.graphs:
                yield from nodes_within(graph.node)


def with_types(model: Any) -> Any:
    """A model that inference refuses comes back as it is: a broken model is still worth reading."""
    if model.functions and not _expands_within_reason(model):
        return model
    model.ir_version = max(model.ir_version, _INITIALIZERS_HAVE_TYPES)
    if not model.opset_import:
        _assume_opsets(model)
    try:
        return shape_inference.infer_shapes(model, data_prop=True)
    except (shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError):
        return model


def _expands_within_reason(model: Any) -> bool:
    """Inference walks a function's body anew for each call, which nested calls multiply."""
    calls = {function_key(each): list(map(call_key, nodes_within(each.node))) for each in model.functions}
    sizes: dict[FunctionKey, int] = {}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            sizes[key] = 1 + sum(sizes[callee] for callee in calls.get(key, ()))
    except graphlib.CycleError:
        return False
    return sum(sizes.get(call_key(node), 1) for node in nodes_within(model.graph.node)) <= _MOST_EXPANDED_OPS


def _assume_opsets(model: Any) -> None:
    """A bare graph names no opset. Take the newest that its nodes fit: ReduceMean(axes=…) rules out 18."""
    uses: dict[str, set[tuple[str, int, frozenset[str]]]] = {}
    for node in nodes_within(model.graph.node):
        names = frozenset([attribute.name for attribute in node.attribute])
        uses.setdefault(node.domain, set()).add((node.op_type, len(node.input), names))
    for domain, used in uses.items():
        known = [use for use in used if defs.has(use[0], domain)]
        for version in range(defs.onnx_opset_version(), 0, -1):
            if all(_fits(*use, version, domain) for use in known):
                model.opset_import.add(domain=domain, version=version)
                break


def _fits(op_type: str, inputs: int, attributes: frozenset[str], version: int, domain: str) -> bool:
    if not defs.has(op_type, version, domain):
        return False
    schema = defs.get_schema(op_type, version, domain)
    return bool(schema.min_input <= inputs <= schema.max_input and attributes <= schema.attributes.keys())
