"""Fills in the types that a model leaves unsaid, with ONNX's own inference."""

import graphlib
from collections import ChainMap
from collections.abc import Iterator
from typing import Any, NamedTuple

import onnx
from onnx import defs, helper, shape_inference

from .reshapes import FOLLOWED_FROM_OPSET, declare_reshaped

FunctionKey = tuple[str, str, str]
CallGraph = dict[FunctionKey, list[FunctionKey]]

_MOST_EXPANDED_OPS = 1_000_000
_MOST_RETRIES = 3
_INITIALIZERS_HAVE_TYPES = 4
"""Before this IR version, inference ignores an initializer that is not also an input."""


class _Use(NamedTuple):
    """What one call gives a function."""

    types: list[Any]
    attributes: dict[str, Any]


def function_key(function: Any) -> FunctionKey:
    return function.domain, function.name, function.overload


def call_key(node: Any) -> FunctionKey:
    return node.domain, node.op_type, node.overload


def nodes_within(nodes: Any) -> Iterator[Any]:
    """These nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for graph in _subgraphs(node):
            yield from nodes_within(graph.node)


def _subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from (attribute.g,) if attribute.HasField("g") else attribute.graphs


def with_types(model: Any) -> Any:
    """A model that inference refuses comes back as it is: a broken model is still worth reading."""
    calls = {function_key(each): list(map(call_key, nodes_within(each.node))) for each in model.functions}
    if calls and not (order := _callees_first(model, calls)):
        return model
    model.ir_version = max(model.ir_version, _INITIALIZERS_HAVE_TYPES)
    if not model.opset_import:
        _assume_opsets(model)
    model = _inferred(model)
    if any(not each.domain and each.version < FOLLOWED_FROM_OPSET for each in model.opset_import):
        for _ in range(_MOST_RETRIES):
            if not declare_reshaped(model.graph):
                break
            model = _inferred(model)
    if calls:
        _type_functions(model, order[::-1], calls)
    return model


def _inferred(model: Any) -> Any:
    try:
        return shape_inference.infer_shapes(model, data_prop=True)
    except (shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError):
        return model


def _callees_first(model: Any, calls: CallGraph) -> list[FunctionKey]:
    """Empty if inference would take too long. It walks a body anew for each call, nested ones too."""
    sizes: dict[FunctionKey, int] = {}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            sizes[key] = 1 + sum(sizes[callee] for callee in calls.get(key, ()))
    except graphlib.CycleError:
        return []
    walked = sum(sizes.get(call_key(node), 1) for node in nodes_within(model.graph.node)) + sum(
        sizes.values()
    )
    return [key for key in sizes if key in calls] if walked <= _MOST_EXPANDED_OPS else []


def _type_functions(model: Any, order: list[FunctionKey], calls: CallGraph) -> None:
    """ONNX leaves the inside of a function untyped. One whose calls are all alike has types to show."""
    functions = {function_key(each): each for each in model.functions}
    uses: dict[FunctionKey, list[_Use]] = {key: [] for key in functions}
    _note_uses(model.graph, ChainMap(), uses)
    for key in order:
        function, alike = functions[key], uses[key]
        if alike and not function.value_info and all(use == alike[0] for use in alike):
            alone = _as_model(function, alike[0], model.ir_version)
            reached: set[FunctionKey] = set()
            pending = [key]
            while pending:
                callees = {callee for callee in calls[pending.pop()] if callee in functions} - reached
                reached |= callees
                pending += callees
            alone.functions.extend([functions[callee] for callee in sorted(reached)])
            graph = _inferred(alone).graph
            function.value_info.extend([*graph.input, *graph.value_info])
        _note_uses(function, ChainMap(), uses)


def _note_uses(body: Any, outer: ChainMap[str, Any], uses: dict[FunctionKey, list[_Use]]) -> None:
    types = outer.new_child({info.name: info.type for info in body.value_info})
    if type(body) is onnx.GraphProto:
        types |= {
            each.name: helper.make_tensor_type_proto(each.data_type, each.dims) for each in body.initializer
        }
        types |= {info.name: info.type for info in [*body.input, *body.output]}
    for node in body.node:
        if (key := call_key(node)) in uses:
            attributes = {attribute.name: attribute for attribute in node.attribute}
            uses[key].append(_Use([types.get(name) for name in node.input], attributes))
        for graph in _subgraphs(node):
            _note_uses(graph, types, uses)


def _as_model(function: Any, use: _Use, ir_version: int) -> Any:
    model = onnx.ModelProto(ir_version=ir_version, opset_import=function.opset_import)
    for name, known in zip(function.input, use.types):
        model.graph.input.add(name=name, type=known)
    model.graph.node.extend(function.node)
    given = {attribute.name: attribute for attribute in function.attribute_proto} | use.attributes
    for node in list(nodes_within(model.graph.node)):
        for attribute in [each for each in node.attribute if each.ref_attr_name]:
            name, value = attribute.name, given.get(attribute.ref_attr_name)
            if value is None:
                node.attribute.remove(attribute)
            elif value.ref_attr_name:
                node.op_type = ""  # Its attribute comes from further out, so nothing is known of its results.
            else:
                attribute.CopyFrom(value)
                attribute.name = name
    return model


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
