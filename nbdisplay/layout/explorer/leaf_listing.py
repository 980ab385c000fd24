"""The explorer's pages for the leaves of a container or a model, and for a diff of two."""

from collections.abc import Sequence

from ... import document as doc
from ...analysis.explorer.catalog import Query
from ...analysis.explorer.leaf_catalog import MAGNITUDE, SIZE, EntryCatalog, LeafCatalog, route
from ...analysis.grouping import Leaf
from ...analysis.tensors.statistics import Progress, Scanner
from ...document import Fold, Line, Node, Preformatted, Span
from ...model.diff import TreeDiff
from ...model.tensor import Array, Tensor
from ...model.tree import Tree
from ...settings import Options
from .. import wording
from ..containers import tree_titles
from ..containers.inline import inline
from ..containers.rows import Rows
from ..diff.tree_diff import EntryLayout, tree_diff_document
from ..tensors import statistics
from ..tensors.numbers import figure
from ..tensors.tensor import unread
from .listing import Listing, Member
from .slice_page import member_expression

_ROOM = 2000


class LeafListing(Listing):
    noun, kind_noun, hint = "entry", "dtype", "search keys"
    catalog: LeafCatalog

    def __init__(self, tree: Tree, code: str, options: Options) -> None:
        """`code` is Python for the tree."""
        self.catalog, self.code = LeafCatalog(tree, options.stats), code
        self.options, self.scanner = options._replace(full=False), Scanner(options.stats)
        title, self.shared = tree_titles.header(self.catalog.root, self.scanner, None)
        # What has been scanned changes as the user goes, so that is said beside the list.
        self.title = Line([span for span in title.spans if span[0] not in (doc.BADGE, doc.ALERT)])

    def header(self) -> Sequence[Node]:
        return [self.title]

    def count(self, matches: int) -> Line:
        spans = list(super().count(matches).spans)
        if flagged := int(self.catalog.subsets["non-finite"].sum()):
            spans += [(doc.PLAIN, "  "), (doc.ALERT, f"{flagged:,} non-finite")]
        if self.catalog.unscanned and self.options.stats:
            spans.append((doc.MUTED, f"  {self.catalog.unscanned:,} not scanned yet"))
        return Line(spans)

    def lines(self, numbers: Sequence[int], query: Query) -> Sequence[Line]:
        leaves = [self._whole(self.catalog.leaves[number]) for number in numbers]
        tensors = [leaf.item for leaf in leaves if isinstance(leaf.item, Tensor) and leaf.item.values]
        reasons = {unread(tensor, self.scanner) for tensor in tensors if tensor.size}
        rows = Rows(self.options, self.scanner, wording.line_width(self.options), self.shared | reasons)
        rows.align((leaf, 0) for leaf in leaves)
        lines = []
        for leaf in leaves:
            line = rows.row(leaf, 0)[0]
            assert isinstance(line, Line)
            # Alerts move to the margin, where a narrow pane does not cut them off.
            alerts = statistics.alerts(leaf.summary, places=False) if leaf.summary else []
            spans = line.spans[: len(line.spans) - (0 if leaf.tied_to else len(alerts))]
            lines.append(Line(spans, [*alerts, *self._key(leaf, query.order)]))
        return lines

    def _whole(self, leaf: Leaf) -> Leaf:
        return Leaf(leaf.path, leaf.path, leaf.item, leaf.role, leaf.tied_to, leaf.summary)

    def _key(self, leaf: Leaf, order: str) -> list[Span]:
        """What the list is sorted by, where the line does not say it."""
        summary = leaf.summary
        if order == SIZE and isinstance(leaf.item, Tensor) and leaf.item.size is not None:
            return [(doc.MUTED, "  " + wording.rounded_count(leaf.item.size, "value"))]
        if order == MAGNITUDE and summary and summary.finite and not summary.infs:
            return [(doc.MUTED, f"  |max| {figure(max(abs(summary.min), abs(summary.max)), 3)}")]
        return []

    def details(self, number: int) -> Sequence[Node] | Member:
        leaf = self.catalog.leaves[number]
        if not isinstance(leaf.item, Tensor):
            shown = doc.line_text(inline(leaf.item, self.options, _ROOM))
            return [Line([(doc.TITLE, wording.clipped(leaf.path, _ROOM))]), Preformatted(shown)]
        code = member_expression(self.code, route(self.catalog.tree, leaf))
        return Member(leaf.item, leaf.path, code + ".grad" * (leaf.role == "grad"))

    def due(self, query: Query, numbers: Array) -> Sequence[int]:
        return list(self.catalog.due_for(query, numbers).tolist())

    def wanted(self, numbers: Sequence[int]) -> Sequence[int]:
        return self.catalog.due_unasked(numbers)

    def scan(self, numbers: Sequence[int], progress: Progress) -> None:
        self.catalog.scan(numbers, progress)


class EntryListing(Listing):
    noun, hint = "entry", "search keys"
    catalog: EntryCatalog

    def __init__(self, diff: TreeDiff, options: Options) -> None:
        options = options._replace(full=False, scope=None, depth=None)
        self.catalog, self.layout = EntryCatalog(diff), EntryLayout(diff, options)
        self.title = tree_diff_document(diff, options, Scanner(False)).nodes[0]

    def header(self) -> Sequence[Node]:
        return [self.title]

    def _node(self, number: int) -> Node:
        layout, name = self.layout, self.catalog.names[number]
        rows = {"added": layout.extra, "removed": layout.missing, "equal": layout.equal}
        return rows.get(self.catalog.statuses[name], layout.shared)(name)

    def _head(self, node: Node) -> Line:
        line = node.head if isinstance(node, Fold) else node
        assert isinstance(line, Line)
        return line

    def lines(self, numbers: Sequence[int], query: Query) -> Sequence[Line]:
        lines = [self._head(self._node(number)) for number in numbers]
        return [
            line if line.tone else line._replace(spans=[(doc.PLAIN, "  "), *line.spans]) for line in lines
        ]

    def details(self, number: int) -> Sequence[Node] | Member:
        node = self._node(number)
        return [self._head(node)._replace(tone=doc.PLAIN), *(node.body if isinstance(node, Fold) else ())]
