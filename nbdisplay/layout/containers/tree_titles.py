"""The words on a container's first line, and on the lines of its folds."""

from collections import Counter
from collections.abc import Sequence

from ... import document as doc
from ...analysis import grouping
from ...analysis.grouping import Branch, Leaf, Member
from ...analysis.tensors.statistics import Scanner
from ...document import Line, Span
from ...model.tensor import Tensor
from ...model.tree import Tree, Unvisited
from .. import wording
from ..tensors.numbers import item_text
from ..tensors.tensor import traits, unread

_LONGEST_NAME, _LONGEST_SETTINGS = 200, 300


def header(root: Branch, scanner: Scanner, scope: str | None) -> tuple[Line, frozenset[str]]:
    """The first line, and what it says of all tensors, so that the rows need not."""
    assert root.tree is not None
    tensors = [leaf.item for leaf in root.leaves if isinstance(leaf.item, Tensor)]
    each = [[word for word in traits(tensor) if not word.endswith("grad")] for tensor in tensors]
    common = [word for word in (each[0] if each else []) if all(word in words for words in each)]
    totals = grouping.totals(root.leaves)
    if _is_layer(root):
        words = [*_model_sizes(root), _size(totals), *sorted({tensor.dtype for tensor in tensors}), *common]
        modes = {branch.tree.training for branch in root.branches() if branch.tree}
        words.append("mixed train and eval" if len(modes) > 1 else "train" if root.tree.training else "eval")
    else:
        words = [wording.counted(totals.tensors, "tensor"), wording.rounded_count(totals.values, "value")]
        words += [_size(totals), *common]
    spans = [(doc.TITLE, root.tree.kind), (doc.MUTED, _settings(root.tree))]
    spans += [(doc.PLAIN, " "), (doc.BADGE, scope)] if scope else []
    spans += [(doc.MUTED, " " + " · ".join(filter(None, words))), *_verdict(root.leaves)]
    caveats, reasons = _caveats(root, scanner)
    spans += [span for caveat in caveats for span in ((doc.PLAIN, "  "), (doc.BADGE, caveat))]
    is_model = any(leaf.role == "param" for leaf in root.leaves)
    return Line(spans), frozenset([*common, "cpu", *reasons, *["requires grad"] * is_model])


def _size(totals: grouping.Totals) -> str:
    return wording.byte_size(totals.nbytes) if totals.nbytes else ""


def _model_sizes(root: Branch) -> list[str]:
    params = [leaf for leaf in root.leaves if leaf.role == "param" and isinstance(leaf.item, Tensor)]
    frozen = [leaf for leaf in params if isinstance(leaf.item, Tensor) and not leaf.item.requires_grad]
    words = [wording.rounded_count(grouping.totals(params).values, "param")]
    if unsized := sum(isinstance(leaf.item, Tensor) and leaf.item.size is None for leaf in params):
        words.append(f"{wording.counted(unsized, 'tensor')} not initialised yet")
    if frozen:
        number = wording.rounded_count(grouping.totals(frozen).values, "param").rpartition(" ")[0]
        words.append("all frozen" if len(frozen) == len(params) else f"{number} frozen")
    buffers = sum(leaf.role == "buffer" for leaf in root.leaves)
    return [*words, wording.counted(buffers, "buffer") if buffers else ""]


def worst_first(leaves: Sequence[Leaf]) -> list[Leaf]:
    """The leaves with a NaN, then those with only infinities."""
    flagged = [leaf for leaf in leaves if leaf.is_flagged]
    return sorted(flagged, key=lambda leaf: (not (leaf.summary and leaf.summary.nans), bool(leaf.tied_to)))


def _verdict(leaves: Sequence[Leaf]) -> list[Span]:
    spans: list[Span] = []
    flagged = {leaf.tied_to or leaf: leaf.summary for leaf in leaves if leaf.is_flagged}
    for name, paths in (
        ("NaN", [leaf.path for leaf, summary in flagged.items() if summary and summary.nans]),
        ("Inf", [leaf.path for leaf, summary in flagged.items() if summary and summary.infs]),
    ):
        if paths:
            more = f" and {len(paths) - 1:,} more" if paths[1:] else ""
            where = paths[0] if not paths[0].isdigit() else f"[{paths[0]}]"
            spans += [
                (doc.PLAIN, "  "),
                (doc.ALERT, f"{name} in {wording.clipped(where, _LONGEST_NAME)}{more}"),
            ]
    return spans


def _caveats(root: Branch, scanner: Scanner) -> tuple[list[str], list[str]]:
    """What was not looked at, and the reasons that this makes needless on each row."""
    skipped = [
        (leaf.role, leaf.item)
        for leaf in root.leaves
        if isinstance(leaf.item, Tensor) and leaf.item.size and leaf.summary is None
        if leaf.item.values is not None and leaf.item.values.numeric
    ]
    reasons = Counter(unread(tensor, scanner) for _, tensor in skipped)
    caveats = []
    if skipped and all(role for role, _ in skipped) and any(_is_layer(each) for each in root.branches()):
        caveats.append("weights not scanned" + (" (stats=True does)" if scanner.stats else ""))
    else:
        caveats += [f"{wording.counted(number, 'tensor')} {reason}" for reason, number in reasons.items()]
    is_partial = len(caveats) > 1 or (
        any(leaf.summary for leaf in root.leaves) and not all(role for role, _ in skipped)
    )
    if omitted := sum(branch.tree.omitted for branch in root.branches() if branch.tree):
        caveats.append(f"{wording.counted(omitted, 'entry')} not read")
    if any(isinstance(leaf.item, Unvisited) and leaf.item.reason == "depth" for leaf in root.leaves):
        caveats.append("deepest levels not read")
    return caveats, [] if is_partial else list(reasons)


def _is_layer(member: Member) -> bool:
    return isinstance(member, Branch) and member.tree is not None and member.tree.syntax == "module"


def is_lowest_layer(branch: Branch) -> bool:
    return _is_layer(branch) and all(isinstance(child, Leaf) for child in branch.children)


def _settings(tree: Tree) -> str:
    if tree.own_repr:
        return item_text(tree.own_repr.value, _LONGEST_SETTINGS).removeprefix(tree.kind)
    return f"({wording.clipped(' '.join(tree.settings.split()), _LONGEST_SETTINGS)})" if tree.settings else ""


def _class_of(member: Member) -> list[Span]:
    if not isinstance(member, Branch) or member.tree is None:
        return []
    if _is_layer(member):
        return [(doc.OP, f" {member.tree.kind}"), (doc.MUTED, _settings(member.tree))]
    return [] if member.tree.kind == "dict" else [(doc.MUTED, f" {member.tree.kind}")]


def _name(member: Member) -> str:
    return wording.clipped(member.name, _LONGEST_NAME) or "''"


def title(branch: Branch) -> list[Span]:
    return [(doc.TITLE, _name(branch)), *_class_of(branch)]


def span_of(members: Sequence[Member], alike: bool = False) -> list[Span]:
    first, last = members[0], members[-1]
    name = _name(first) if first is last else f"{_name(first)} … {_name(last)}"
    spans = [(doc.TITLE, name), *(_class_of(first) if alike else ())]
    if alike and isinstance(first, Leaf) and isinstance(first.item, Tensor):
        spans.append(
            (doc.TYPE, f" {wording.tensor_type(wording.short_dtype(first.item.dtype), first.item.shape)}")
        )
    return spans


def the_rest(runs: Sequence[Sequence[Member]]) -> list[Span]:
    members = [member for run in runs for member in run]
    tensors = [leaf for leaf in grouping.leaves_of(members) if isinstance(leaf.item, Tensor)]
    is_finite = tensors and all(leaf.summary and not leaf.is_flagged for leaf in tensors)
    return [(doc.MUTED, f"{len(members):,} more{', all finite' if is_finite else ''}")]


def with_totals(spans: list[Span], members: Sequence[Member]) -> Line:
    leaves = grouping.leaves_of(members)
    summaries = {leaf.tied_to or leaf: leaf.summary for leaf in leaves if leaf.is_flagged}.values()
    for name, number in (
        ("NaN", sum(each.nans or 0 for each in summaries if each)),
        ("Inf", sum(each.infs or 0 for each in summaries if each)),
    ):
        spans += [(doc.PLAIN, " "), (doc.ALERT, f"{number:,} {name}")] if number else []
    if _is_layer(members[0]):
        params = [leaf for leaf in leaves if leaf.role == "param"]
        number = grouping.totals(params).values
        words = [wording.rounded_count(number, "param") if number else ""]
        if (
            len(members) == 1
            and isinstance(members[0], Branch)
            and is_lowest_layer(members[0])
            and len(params) < 5
        ):
            shapes = [
                wording.tensor_type("", leaf.item.shape) for leaf in params if isinstance(leaf.item, Tensor)
            ]
            parts = [
                shape if times == 1 else f"{times} × {shape}" for shape, times in Counter(shapes).items()
            ]
            words.insert(0, " + ".join(parts))
    else:
        totals = grouping.totals(leaves)
        words = [wording.counted(totals.tensors, "tensor") if totals.tensors else "", _size(totals)]
    note = " · ".join(filter(None, words))
    return Line(spans, [(doc.MUTED, note)] if note else ())
