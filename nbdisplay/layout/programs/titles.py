"""What the line of each fold in an outline says."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ... import document as doc
from ...analysis.programs.outline import Group, Item, scope_levels
from ...document import Span
from ...model.program import Block, Operator
from .compact import Compact, output_slots

_CENSUS_ROOM = 44


class Titles:
    def __init__(self, syntax: Compact) -> None:
        self.syntax = syntax
        self._positions: dict[Block, dict[Operator, int]] = {}

    def title(self, group: Group, block: Block) -> list[Span]:
        if group.kind == "phase":
            return [(doc.TITLE, group.name)]
        if group.kind == "scope":
            return [(doc.TITLE, group.name), *_class_of([group], block), *self._result_of(group)]
        layers = _layers(group.parts, group.depth)
        names = [_name(layer, group.depth) for layer in layers]
        is_named = bool(names) and len(set(names)) in (1, len(names)) and group.kind != "run"
        spans = [(doc.TITLE, _span_of(names) if is_named else self.range_of(group, block))]
        if group.kind == "same":
            first = _layers(group.like, group.depth)
            like = _span_of([_name(layer, group.depth) for layer in first]) if first and is_named else "above"
            times = (
                f", ×{group.times:,}" if group.times > 1 and not (is_named and len(set(names)) > 1) else ""
            )
            return [*spans, (doc.MUTED, f" same as {like}{times}")]
        once = group.parts[:-1] if group.kind == "repeat" else group.parts
        if is_named:
            spans += _class_of(layers, block)
        elif group.kind == "repeat" and any(isinstance(part, Group) and part.name for part in once):
            spans.append((doc.MUTED, f" {_listing(_name(part, group.depth) for part in once)}"))
        else:
            spans.append((doc.MUTED, f" {_census(group.ops[: len(group.ops) // group.times])}"))
        if group.kind == "repeat":
            spans += [(doc.PLAIN, " "), (doc.BADGE, f"×{group.times:,}")]
        return spans

    def address(self, group: Group, block: Block) -> str:
        """The `scope` that shows a group."""
        if group.kind == "scope":
            return _path(group)
        return group.name if group.kind == "phase" and group.ops[0].phase else self.range_of(group, block)

    def range_of(self, group: Group, block: Block) -> str:
        if block not in self._positions:
            self._positions[block] = dict(zip(block.ops, range(len(block.ops))))
        positions = self._positions[block]
        where = f"block {block.idx} " if block.idx else ""
        return f"{where}ops {positions[group.ops[0]]}:{positions[group.ops[-1]] + 1}"

    def _result_of(self, group: Group) -> list[Span]:
        if group.ops[0].phase not in ("", "forward"):
            return []
        ops, end = group.ops, len(group.ops)
        # Of the parts taken from a tuple, the first is the result, and the rest are by-products.
        while end > 1 and ops[end - 1].label == ops[end - 2].label == "getitem":
            if ops[end - 1].reads() != ops[end - 2].reads():
                break
            end -= 1
        slots = (values for at in reversed(range(end)) for _, values in output_slots(ops[at]))
        made = next((value for values in slots for value in values if value and value.dtype), None)
        return [(doc.MUTED, " → "), self.syntax.type_of(made)] if made else []


def _layers(parts: Sequence[Item], depth: int) -> list[Item]:
    """The scopes that some parts are made of, if they hold nothing else. A scope may be a lone op."""
    layers: list[Item] = []
    for part in parts:
        if isinstance(part, Operator):
            inner: Sequence[Item] = [part] if len(scope_levels(part.scope)) > depth else []
        else:
            inner = [part] if part.kind == "scope" else _layers(part.parts, depth)
        if not inner:
            return []
        layers += inner
    return layers


def _name(item: Item, depth: int) -> str:
    if isinstance(item, Group):
        return item.name or "…"
    return ".".join(scope_levels(item.scope)[depth:]) or item.label or item.type


def _span_of(names: Sequence[str]) -> str:
    return names[0] if len(set(names)) == 1 else f"{names[0]} … {names[-1]}"


def _path(item: Item) -> str:
    return (
        item.scope if isinstance(item, Operator) else ".".join(scope_levels(item.ops[0].scope)[: item.depth])
    )


def _class_of(layers: Sequence[Item], block: Block) -> list[Span]:
    names = dict.fromkeys([block.scope_classes.get(_path(layer), "") for layer in layers])
    return [(doc.MUTED, f" {_listing(names)}")] if all(names) else []


def _census(ops: Sequence[Operator]) -> str:
    """The most common op types."""
    kinds = Counter([op.label or op.type for op in ops]).most_common()
    return _listing(name if number == 1 else f"{number:,} {name}" for name, number in kinds)


def _listing(words: Iterable[str]) -> str:
    """As many as fit beside a title."""
    shown: list[str] = []
    for word in words:
        if shown and len(", ".join([*shown, word])) > _CENSUS_ROOM:
            return ", ".join([*shown, "…"])
        shown.append(word)
    return ", ".join(shown)
