"""The view of a comparison of two containers or models: lone and reshaped entries, then the worst."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ... import document as doc
from ...analysis.programs.outline import chunk_slices
from ...analysis.tensors.statistics import Scanner
from ...document import Document, Fold, Indented, Line, Node, Span
from ...model.diff import TensorDiff, TreeDiff, Unlike
from ...model.tensor import Tensor
from ...settings import Options
from .. import folding, lay_out, wording
from ..programs import scopes
from ..tensors.numbers import figure
from .tensor_diff import (
    DIFFERENT,
    EQUAL,
    GAP,
    UNKNOWN,
    details,
    findings,
    tensor_diff_document,
    type_span,
    verdict,
)

ARROW = (doc.MUTED, " → ")
MARKS = {"added": (doc.ADDED, "+"), "removed": (doc.REMOVED, "-"), "changed": (doc.CHANGED, "~")}
SPACE = (doc.PLAIN, " ")
_LISTED = 10
_LONGEST_LIST = 200
_WIDEST_KEY = 44


@lay_out.register
def tree_diff_document(diff: TreeDiff, options: Options, scanner: Scanner) -> Document:
    if isinstance(entry := diff.entries.get(options.scope or ""), TensorDiff):
        return tensor_diff_document(entry, options, scanner)
    if options.scope:
        diff = _within(diff, options.scope)
    is_known = diff.missing or diff.extra or diff.changed
    word = EQUAL if diff.equal else DIFFERENT if is_known else UNKNOWN
    scope = [(doc.BADGE, options.scope), GAP] if options.scope else []
    nodes = [Line([word, GAP, *scope, *_counts(diff, options)]), *entries(diff, options)]
    example = next((key for key in diff.differing if isinstance(diff[key], TensorDiff)), "")
    return finished(nodes, options, len(diff.entries), example)


def finished(nodes: Sequence[Node], options: Options, count: int, example: str) -> Document:
    """With its folds opened to the depth that was asked for, and a word on how to open the rest."""
    if options.depth is not None:
        folding.open_to_depth(nodes, options.depth)
    document = Document(nodes, wording.line_width(options), count=count, bounded=not options.full)
    if folding.has_closed(nodes):
        document.footer = folding.how_to_open(example)
    document.searchable = count >= 20 and len(nodes) > 1
    return document


def _within(diff: TreeDiff, scope: str) -> TreeDiff:
    def inside(key: str) -> bool:
        return key == scope or key.startswith(f"{scope}.")

    part = TreeDiff(diff.kinds)
    for name in ("entries", "missing", "extra", "renamed"):
        setattr(part, name, {key: each for key, each in getattr(diff, name).items() if inside(key)})
    for name in ("reshaped", "differing", "unchecked"):
        setattr(part, name, list(filter(inside, getattr(diff, name))))
    if not (part.entries or part.missing or part.extra):
        scopes.unknown_scope(scope, [*diff.entries, *diff.missing, *diff.extra])
    return part


def _equal_keys(diff: TreeDiff) -> list[str]:
    unequal = {*diff.changed, *diff.unchecked}
    return [key for key in diff.entries if key not in unequal]


def _counts(diff: TreeDiff, options: Options) -> list[Span]:
    tensors = [each for each in diff.entries.values() if isinstance(each, TensorDiff)]
    if diff.equal:
        error = max([each.max_abs_error or 0 for each in tensors], default=0)
        is_exact = not error and len(tensors) == len(diff.entries)
        how = f", within tolerance (max abs error {figure(error, options.precision)})" if error else ""
        spans = [(doc.PLAIN, wording.counted(len(diff.entries), "entry") + how + ", exactly" * is_exact)]
    else:
        numbers = {
            "missing": len(diff.missing),
            "extra": len(diff.extra),
            "reshaped": len(diff.reshaped),
            "changed": len(diff.differing),
            "not compared": len(diff.unchecked),
            "equal": len(_equal_keys(diff)),
        }
        spans = [(doc.PLAIN, " · ".join(f"{number:,} {word}" for word, number in numbers.items() if number))]
    if retyped := sum(each.a.dtype != each.b.dtype for each in tensors):
        spans += [GAP, (doc.BADGE, f"{retyped:,} in another dtype")]
    for text, number in (
        ("NaN on one side", sum(each.nan_mismatches > 0 for each in tensors)),
        ("NaN in both", sum(each.shared_nans > 0 for each in tensors)),
    ):
        spans += [GAP, (doc.ALERT, f"{number:,} with {text}")] if number else []
    return spans


def entries(diff: TreeDiff, options: Options, with_equal: bool = True) -> list[Node]:
    layout = EntryLayout(diff, options)
    renamed = {*diff.renamed, *diff.renamed.values()}
    nodes = [
        *layout.renames(),
        *layout.section([key for key in diff.missing if key not in renamed], layout.missing, "missing"),
        *layout.section([key for key in diff.extra if key not in renamed], layout.extra, "extra"),
        *layout.section(diff.reshaped, layout.shared, "reshaped"),
        *layout.section(diff.differing, layout.shared, "changed"),
        *layout.section(diff.unchecked, layout.shared, "not compared"),
    ]
    if nodes and with_equal and (equal := _equal_keys(diff)):
        nodes.append(layout.fold([(doc.MUTED, f"{len(equal):,} equal")], equal, layout.equal))
    return [Indented(nodes)] if nodes else []


def _item(item: Tensor | str) -> Span:
    return type_span(item) if isinstance(item, Tensor) else (doc.LITERAL, item)


class EntryLayout:
    def __init__(self, diff: TreeDiff, options: Options) -> None:
        self.diff, self.options = diff, options
        self.unchecked = set(diff.unchecked)
        groups = (diff.missing, diff.extra, diff.reshaped, diff.differing, diff.unchecked)
        keys = [key for group in groups for key in list(group)[:_LISTED]]
        self.key_width = min(max(map(doc.columns, map(doc.printable, keys)), default=0), _WIDEST_KEY)

    def section(self, keys: Sequence[str], row: Callable[[str], Node], word: str) -> Iterator[Node]:
        shown = keys if self.options.full or len(keys) <= _LISTED + 1 else keys[:_LISTED]
        yield from map(row, shown)
        if rest := keys[len(shown) :]:
            yield self.fold([(doc.MUTED, f"{len(rest):,} more {word}")], rest, row)

    def fold(self, title: list[Span], keys: Sequence[str], row: Callable[[str], Node]) -> Fold:
        def body() -> Iterator[Node]:
            if self.options.full or len(keys) <= _LONGEST_LIST:
                return map(row, keys)
            parts = [keys[part] for part in chunk_slices(len(keys))]
            return (self.fold([(doc.MUTED, f"{part[0]} … {part[-1]}")], part, row) for part in parts)

        return Fold(Line(title), body, self.options.full, count=len(keys), unit="entry", minor=True)

    def renames(self) -> Iterator[Node]:
        renamed = self.diff.renamed
        prefixes = {
            old: ("added", new.removesuffix(old))
            if len(new) > len(old)
            else ("removed", old.removesuffix(new))
            for old, new in renamed.items()
        }
        for (verb, prefix), number in Counter(prefixes.values()).most_common():
            keys = [old for old in renamed if prefixes[old] == (verb, prefix)]
            words = f"{wording.counted(number, 'entry')} equal but for the prefix "
            title = [
                MARKS["changed"],
                SPACE,
                (doc.PLAIN, words),
                (doc.LITERAL, repr(prefix)),
                (doc.PLAIN, f", {verb} in b"),
            ]
            yield self.fold(title, keys, lambda old: self._line("", old, [ARROW, (doc.PLAIN, renamed[old])]))

    def _line(self, status: str, key: str, spans: Sequence[Span]) -> Line:
        padding = " " * (self.key_width - doc.columns(doc.printable(key)))
        mark, tone = ([MARKS[status], SPACE], MARKS[status][0]) if status else ([], doc.PLAIN)
        return Line([*mark, (doc.PLAIN, f"{key}{padding}  "), *spans], unit="entry", tone=tone)

    def missing(self, key: str) -> Node:
        return self._line("removed", key, [_item(self.diff.missing[key]), (doc.MUTED, "  only in a")])

    def extra(self, key: str) -> Node:
        return self._line("added", key, [_item(self.diff.extra[key]), (doc.MUTED, "  only in b")])

    def equal(self, key: str) -> Node:
        entry = self.diff[key]
        if not isinstance(entry, TensorDiff):
            return Line([(doc.PLAIN, key)], unit="entry")
        return self._line("", key, [*_types(entry), *self._error(entry)])

    def _error(self, entry: TensorDiff) -> list[Span]:
        error = entry.max_abs_error
        return (
            [(doc.MUTED, "  max error "), (doc.PLAIN, figure(error, self.options.precision))] if error else []
        )

    def shared(self, key: str) -> Node:
        entry = self.diff[key]
        assert entry is not None
        if isinstance(entry, Unlike) and entry.a == entry.b:
            word = "not compared" if key in self.unchecked else "with other contents"
            return self._line("changed", key, [_item(entry.a), (doc.MUTED, f"  {word}")])
        if isinstance(entry, Unlike):
            return self._line("changed", key, [_item(entry.a), ARROW, _item(entry.b)])
        spans = _types(entry)
        if entry.mismatches is None:
            is_reshaped = entry.a.shape != entry.b.shape
            facts = findings(entry, self.options) if is_reshaped else [GAP, *verdict(entry, self.options)]
            return self._line("changed", key, spans + facts)
        share = f"  {entry.mismatches:,} differ ({wording.share(entry.mismatches, entry.a.size or 1)})"
        spans += [*self._error(entry), (doc.MUTED, share.replace(" 1 differ", " 1 differs"))]
        head = self._line("changed", key, spans + findings(entry, self.options, places=False))
        return Fold(head, partial(details, entry, self.options), self.options.full)


def _types(entry: TensorDiff) -> list[Span]:
    old, new = type_span(entry.a), type_span(entry.b)
    return [old] if old == new else [old, ARROW, new]
