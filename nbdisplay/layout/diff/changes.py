"""Words for what changed in a program: one line with its changed parts marked, and a summary of all."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import Any

from ... import document as doc
from ...analysis.diff.wiring import RETURN
from ...analysis.programs.structure import constant_key
from ...document import Line, Span
from ...model.diff import ABSENT, Change, Part, ProgramDiff
from ...model.program import POSITIONAL, Operator, Variable, Verbatim
from .. import wording
from ..programs.compact import Compact, declaration_keyword, type_text
from ..programs.constants import constant_text
from .tree_diff import ARROW, MARKS, SPACE

# A changed part is written as a code point that no program uses, and then filled in.
_HOLE = re.compile("\ufdd0(\\d+)\ufdd1")
_COUNT = re.compile(r"[\d,]+ more")
_TYPE_PARTS = ("shape", "dtype", "type")
_ROOM, _LONG_ROOM = 48, 2000
_LONGEST_CHAIN = 8
_CENSUS_ROOM = 5


def changed_line(syntax: Compact, a: Any, b: Any, parts: Sequence[Part]) -> list[Span]:
    """The op or declaration as it is in `b`, with `old → new` in place of each changed part."""
    holes = [Verbatim(f"\ufdd0{number}\ufdd1") for number in range(len(parts))]
    if isinstance(b, Variable):
        typed = next((hole for hole, part in zip(holes, parts) if part.kind in _TYPE_PARTS), None)
        spans = syntax.declaration(_typed_as(b, typed) if typed else b)
    elif b.type == RETURN and not b.outputs:
        spans = [(doc.KEYWORD, RETURN), (doc.PLAIN, " ")]
        syntax.operands(_with_holes(b, parts, holes).inputs[POSITIONAL], spans)
        spans.pop()
    else:
        spans = syntax.statement(_with_holes(b, parts, holes))
    filled: list[Span] = []
    unplaced = dict(enumerate(parts))
    for role, text in spans:
        for position, piece in enumerate(_HOLE.split(text)):
            part = unplaced.pop(int(piece), None) if position % 2 else None
            filled += _old_and_new(part) if part else [(role, piece)] if piece else []
    for part in unplaced.values():
        filled += [(doc.MUTED, f"  // {_label(part)} "), *_old_and_new(part)]
    return filled


def _typed_as(value: Variable, text: str) -> Variable:
    return replace(value, dtype=None, members=None, type=text)


def _with_holes(op: Operator, parts: Sequence[Part], holes: Sequence[Verbatim]) -> Operator:
    copy = replace(op, attrs=dict(op.attrs), declares=True)
    copy.inputs = {slot: list(operands) for slot, operands in op.inputs.items()}
    copy.outputs = {slot: list(values) for slot, values in op.outputs.items()}
    for (kind, place, _, new), hole in zip(parts, holes):
        if kind == "attribute":
            copy.attrs[place] = hole
            copy.bookkeeping -= {place}
        elif kind in ("operand", "constant"):
            slot, at = place
            copy.inputs.setdefault(slot, [])[at : at + (new is not ABSENT)] = [hole]
        elif kind in _TYPE_PARTS:
            slot, at = place
            copy.outputs[slot][at] = _typed_as(new, hole)
    return copy


def _old_and_new(part: Part) -> list[Span]:
    old, new = _texts(part)
    return [(doc.REMOVED, old), ARROW, (doc.ADDED, new)]


def _texts(part: Part) -> tuple[str, str]:
    kind, _, old, new = part
    if kind in _TYPE_PARTS:
        return type_text(old), type_text(new)
    if kind == "kind":
        return declaration_keyword(old), declaration_keyword(new)
    if type(old) is type(new) and type(old) in (str, Verbatim, list, tuple):
        old, new = _from_first_difference(old, new)
    for room in (_ROOM, _LONG_ROOM):
        first, second = ("(none)" if each is ABSENT else constant_text(each, room) for each in (old, new))
        if _COUNT.sub("", first) != _COUNT.sub("", second) or (first != second and room == _LONG_ROOM):
            return first, second
    # The same name may stand for another value.
    return first, f"another {second}"


def _from_first_difference(old: Any, new: Any) -> tuple[Any, Any]:
    """Of two long values, leave out the start that they share, so that what differs is not cut off."""
    is_text = isinstance(old, str)
    room, context = (_ROOM, _ROOM // 2) if is_text else (_ROOM // 4, 1)
    same = len(list(takewhile(lambda pair: constant_key(pair[0]) == constant_key(pair[1]), zip(old, new))))
    if max(len(old), len(new)) <= room or same <= 2 * context:
        return old, new
    skipped, kind = same - context, type(old)
    start = "…" if is_text else kind([Verbatim(f"… {skipped:,} same")])
    return kind(start + old[skipped:]), kind(start + new[skipped:])


def _label(part: Part) -> str:
    if part.kind == "attribute":
        return str(part.place)
    return {"order": "position", "target": "result"}.get(part.kind, part.kind)


def summary(diff: ProgramDiff) -> list[Line]:
    """Like edits share a line. The most frequent come first."""
    rewrites = Counter([_chains(old, new) for old, new in diff.rewrites if old and new])
    changes = Counter([_change_words(change) for change in diff.changed])
    lines = [
        (number, [MARKS["changed"], SPACE, (doc.REMOVED, old), ARROW, (doc.ADDED, new), *_times(number)])
        for (old, new), number in rewrites.items()
    ]
    lines += [
        (number, [MARKS["changed"], SPACE, *words, *_times(number)]) for words, number in changes.items()
    ]
    removed = [op for old, new in diff.rewrites if not new for op in old]
    added = [op for old, new in diff.rewrites if not old for op in new]
    for status, ops, values in (("removed", removed, diff.removed_vars), ("added", added, diff.added_vars)):
        lines += [(number, [MARKS[status], SPACE, *spans]) for number, spans in _plain(ops, values)]
    return [Line(spans, unit="line") for _, spans in sorted(lines, key=lambda line: -line[0])]


def _times(number: int) -> list[Span]:
    return [(doc.PLAIN, " "), (doc.BADGE, f"×{number:,}")] if number > 1 else []


def _name(op: Operator) -> str:
    return op.label or op.type


def _chains(old: Sequence[Operator], new: Sequence[Operator]) -> tuple[str, str]:
    """In full, if only the overloads differ."""
    first, second = ([_name(op) for op in ops] for ops in (old, new))
    if first == second:
        first, second = ([op.type for op in ops] for ops in (old, new))
    return _chain(first), _chain(second)


def _chain(names: Sequence[str]) -> str:
    runs = [(name, len(list(run))) for name, run in groupby(names)]
    if len(runs) > _LONGEST_CHAIN:
        return f"{len(names):,} ops ({_census(names, 4)})"
    return " + ".join(name if number == 1 else f"{number:,} {name}" for name, number in runs)


def _census(names: Iterable[str], most: int = _CENSUS_ROOM) -> str:
    kinds = Counter(names).most_common()
    words = [name if number == 1 else f"{name} ×{number:,}" for name, number in kinds[:most]]
    return ", ".join(words + ["…"] * (len(kinds) > most))


def _plain(ops: Sequence[Operator], values: Sequence[Variable]) -> Iterator[tuple[int, list[Span]]]:
    """Additions or removals, by phase."""
    for phase in dict.fromkeys([op.phase for op in ops]):
        names = [_name(op) for op in ops if op.phase == phase]
        title = [(doc.TITLE, phase), (doc.MUTED, f" {wording.counted(len(names), 'op')}: ")]
        yield len(names), [*(title if phase not in ("", "forward") else ()), (doc.PLAIN, _census(names))]
    if values:
        names = [value.name for value in values]
        yield 0, [(doc.MUTED, f"{wording.counted(len(names), 'variable')}: "), (doc.PLAIN, _census(names, 2))]


def _change_words(change: Change) -> tuple[Span, ...]:
    """Names and shapes vary from layer to layer, so only attributes and dtypes are spelled out."""
    b = change.b
    spans = [(doc.KEYWORD, declaration_keyword(b)) if isinstance(b, Variable) else (doc.OP, _name(b))]
    said: dict[tuple[Span, ...], None] = {}
    for part in change.parts:
        words = [(doc.MUTED, _label(part))]
        if part.kind == "dtype":
            part = Part("constant", None, Verbatim(part.old.dtype), Verbatim(part.new.dtype))
        if part.kind == "attribute" or (part.kind == "constant" and max(map(len, _texts(part))) < 12):
            words += [(doc.PLAIN, " "), *_old_and_new(part)]
        said[tuple(words)] = None
    for position, each in enumerate(said):
        spans += [(doc.MUTED, ", " if position else ": "), *each]
    return tuple(spans)
