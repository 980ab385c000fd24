"""The view of a container or a model: one table, folded by key prefix or by layer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ... import document as doc
from ...analysis import grouping
from ...analysis.grouping import Branch, Leaf, Member
from ...analysis.programs.outline import chunk_slices
from ...analysis.tensors.statistics import Scanner
from ...document import Document, Fold, Indented, Line, Node, Span, line_text
from ...model.tensor import Tensor
from ...model.tree import Tree
from ...settings import Options
from .. import folding, wording
from ..programs import scopes
from . import tree_titles
from .inline import inline, is_small, lines_of
from .rows import Rows

_FEW_TENSORS, _FEW_VALUES = 6, 400
_MOST_MEMBERS = 40
_FINE_ROWS_IN_SIGHT = 4
_FLAGS_IN_SIGHT = 3
_SEARCHABLE_FROM = 40


def tree_document(tree: Tree, options: Options, scanner: Scanner) -> Document:
    width = wording.line_width(options)
    root = grouping.grouped(tree)
    if not options.scope and (line := _brief(root, options, width)):
        return Document([line], brief=True)
    if options.scope:
        members = grouping.selected(root, options.scope)
        if not members:
            scopes.unknown_scope(
                options.scope, [leaf.path for leaf in root.leaves] + [each.path for each in root.branches()]
            )
        root = Branch("", "", tree, members, grouping.leaves_of(members))

    _scan(root, scanner)
    header, shared = tree_titles.header(root, scanner, options.scope)
    layout = _Layout(root, Rows(options, scanner, width, shared))
    nodes: list[Node] = [header, Indented(list(layout.members(root, 2)))]
    if options.depth is not None:
        folding.open_to_depth(nodes, options.depth)
    elif not options.full and (not layout.flags or len(root.leaves) <= _MOST_MEMBERS):
        folding.open_to_fit(nodes, width)
    count = len(root.leaves)
    document = Document(
        nodes, width, count=count, bounded=not options.full, searchable=count >= _SEARCHABLE_FROM
    )
    if folding.has_closed(nodes):
        path = next((each.path for each in root.branches() if 2 < len(each.leaves) <= count / 2), "")
        document.footer = folding.how_to_open(path)
    return document


def _brief(root: Branch, options: Options, width: int) -> Line | None:
    """The whole view, if the container fits on a line."""
    assert root.tree is not None
    if len(root.leaves) > width // 3 or any(
        each.tree and each.tree.syntax == "module" for each in root.branches()
    ):
        return None
    if any(leaf.role or (isinstance(leaf.item, Tensor) and not is_small(leaf.item)) for leaf in root.leaves):
        return None
    spans = inline(root.tree, options, 2 * width)
    if doc.columns(line_text(spans)) > width or any(lines_of(leaf.item) for leaf in root.leaves):
        return None
    return Line(spans)


def _scan(root: Branch, scanner: Scanner) -> None:
    """`model.eval()` ends many cells, so a model's weights are scanned only on request."""
    weights = {
        leaf
        for branch in root.branches()
        if branch.tree and branch.tree.syntax == "module" and scanner.stats is not True
        for leaf in branch.leaves
    }
    originals = dict.fromkeys(leaf.tied_to or leaf for leaf in root.leaves if leaf not in weights)
    tensors = {leaf: leaf.item for leaf in originals if isinstance(leaf.item, Tensor) and leaf.item.size}
    for leaf, summary in zip(tensors, scanner.summarize_all(list(tensors.values()))):
        leaf.summary = summary
    for leaf in root.leaves:
        is_tensor = isinstance(leaf.item, Tensor)
        leaf.summary = (leaf.tied_to or leaf).summary if is_tensor else grouping.loose_nans(leaf.item)


def _placed(branch: Branch, indent: int) -> Iterator[tuple[Leaf, int]]:
    """Each leaf with about the indent that it will have."""
    for run in grouping.repeats(branch.children):
        for member in run:
            if isinstance(member, Leaf):
                yield member, indent
            else:
                yield from _placed(member, indent + (4 if len(run) > 1 else 2))


class _Layout:
    def __init__(self, root: Branch, rows: Rows) -> None:
        self.rows = rows
        self.whole = rows.options.full
        flagged = tree_titles.worst_first(root.leaves)
        self.flags = set(flagged[:_FLAGS_IN_SIGHT])
        sizes = [leaf.item.size or 0 for leaf in root.leaves if isinstance(leaf.item, Tensor)]
        is_model = any(leaf.role for leaf in root.leaves)
        self.with_values = len(sizes) <= _FEW_TENSORS and sum(sizes) <= _FEW_VALUES and not is_model
        rows.align(_placed(root, 2))

    def members(self, branch: Branch, indent: int) -> Iterator[Node]:
        if self.whole:
            yield from self._listed([[member] for member in branch.children], indent)
        else:
            yield from self._runs(self._repeats(branch.children), indent)
        if branch.tree and branch.tree.omitted:
            left = wording.counted(branch.tree.omitted, "more entry")
            yield Line([(doc.MUTED, f"… {left}, not read (full=True reads all)")])

    def _repeats(self, members: Sequence[Member]) -> list[list[Member]]:
        """Like layers always fold together; like rows only where they would crowd the rest out."""
        runs: list[list[Member]] = []
        for run in grouping.repeats(members):
            is_loose = isinstance(run[0], Leaf) and (len(members) <= _MOST_MEMBERS or len(run) < 4)
            runs += [[member] for member in run] if is_loose else [run]
        return runs

    def _runs(self, runs: Sequence[list[Member]], indent: int) -> Iterator[Node]:
        wanted = [at for at, run in enumerate(runs) if self._holds_flag(run)]
        are_rows = all(isinstance(run[0], Leaf) for run in runs)
        if wanted and are_rows and len(runs) - len(wanted) > _FINE_ROWS_IN_SIGHT and indent > 2:
            yield from self._listed([runs[at] for at in wanted], indent)
            rest = [run for at, run in enumerate(runs) if at not in wanted]
            yield self._fold(tree_titles.the_rest(rest), rest, indent, minor=True)
        elif len(runs) <= _MOST_MEMBERS:
            yield from self._listed(runs, indent)
        else:
            for part in chunk_slices(len(runs)):
                chunk = runs[part]
                title = tree_titles.span_of([each for run in chunk for each in run])
                yield self._fold(title, chunk, indent, minor=part.start > 0)

    def _holds_flag(self, members: Sequence[Member]) -> bool:
        return bool(self.flags) and not self.flags.isdisjoint(grouping.leaves_of(members))

    def _fold(
        self, title: list[Span], runs: Sequence[list[Member]], indent: int, minor: bool = False
    ) -> Fold:
        members = [member for run in runs for member in run]
        is_short = len(runs) <= folding.SCREEN * 4
        body = partial(
            self._listed if is_short and not self._holds_flag(members) else self._runs, runs, indent + 2
        )
        head = tree_titles.with_totals(title, members)
        return Fold(
            head, body, self._holds_flag(members), count=len(grouping.leaves_of(members)), minor=minor
        )

    def _listed(self, runs: Sequence[list[Member]], indent: int) -> Iterator[Node]:
        for run in runs:
            first = run[0]
            if len(run) > 1:
                yield self._repeat(run, indent)
            elif isinstance(first, Leaf):
                yield from self.rows.unfolded(first, indent) or self.rows.row(first, indent, self.with_values)
            else:
                yield self._branch(first, indent)

    def _repeat(self, run: list[Member], indent: int) -> Fold:
        title = [*tree_titles.span_of(run, alike=True), (doc.PLAIN, " "), (doc.BADGE, f"×{len(run):,}")]
        shown = 1 if isinstance(run[0], Branch) else 3

        def body() -> Iterator[Node]:
            first, rest = ([[member] for member in part] for part in (run[:shown], run[shown:]))
            yield from self._listed(first, indent + 2)
            if isinstance(run[0], Branch) and len(rest) == 1:
                yield self._branch(run[1], indent + 2, minor=True)
            else:
                label = [*tree_titles.span_of(run[shown:]), (doc.MUTED, f" like {run[0].name}")]
                yield self._fold(label, rest, indent + 2, minor=True)

        fold = self._fold(title, [run], indent)
        if isinstance(run[0], Branch) and tree_titles.is_lowest_layer(run[0]):
            fold.minor = True
        fold.make_body = body
        return fold

    def _branch(self, branch: Member, indent: int, minor: bool = False) -> Node:
        assert isinstance(branch, Branch)
        is_lowest = tree_titles.is_lowest_layer(branch)
        title = tree_titles.title(branch)
        if is_lowest:
            params = [
                leaf for leaf in branch.leaves if leaf.role == "param" and isinstance(leaf.item, Tensor)
            ]
            for (role, text), number in Counter(
                badge for leaf in params for badge in self.rows.badges(leaf)
            ).items():
                share = f"{number} of {len(params)} " if number < len(params) else ""
                title += [(doc.PLAIN, " "), (role, share + text)]
        head = tree_titles.with_totals(title, [branch])
        if not branch.children and not (branch.tree and branch.tree.omitted):
            return head
        is_open = self.whole or self._holds_flag([branch])
        # A layer's line has its shapes, so its rows are worth their room only if they have statistics.
        minor = minor or (is_lowest and not any(leaf.summary for leaf in branch.leaves))
        size = len(branch.leaves) + sum(1 for _ in branch.branches())
        return Fold(head, partial(self.members, branch, indent + 2), is_open, count=size, minor=minor)
