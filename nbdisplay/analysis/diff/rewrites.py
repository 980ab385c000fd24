"""Splits a stretch of removed and added ops into rewrites: which ops took the place of which."""

from collections.abc import Iterator, Mapping, Sequence

from ...model.diff import Rewrite
from ...model.program import Operator
from .wiring import Graph, Value, variable_of

_MOST_FUSED = 24
_MOST_EXPANDED = 120


class Rewrites:
    """`partners` pairs the values that both programs have; `links`, those that a kept op reads instead."""

    def __init__(
        self, a: Graph, b: Graph, partners: Mapping[Value, Value], links: Mapping[Value, Value]
    ) -> None:
        self.a, self.b, self.partners, self.links = a, b, partners, links
        self.twins: dict[Value, Value] = {}
        self.linked = set(links.values())

    def split(self, removed: Sequence[int], added: Sequence[int]) -> Iterator[Rewrite]:
        i = j = 0
        while i < len(removed):
            width, length = self._next(removed[i : i + _MOST_FUSED], added[j : j + _MOST_EXPANDED])
            old, new = removed[i : i + width], added[j : j + length]
            if old:
                stand_ins = self.b.writes[new[-1]] if new else map(self._twin, self.a.reads[old[0]])
                self.twins.update((x, y) for x, y in zip(self.a.writes[old[-1]], stand_ins) if y is not None)
            yield Rewrite([self.a.ops[at] for at in old], [self.b.ops[at] for at in new])
            i, j = i + width, j + length
        if j < len(added):
            yield Rewrite([], [self.b.ops[at] for at in added[j:]])

    def _twin(self, value: Value) -> Value | None:
        return self.partners.get(value) or self.links.get(value) or self.twins.get(value)

    def _next(self, removed: Sequence[int], added: Sequence[int]) -> tuple[int, int]:
        """How many ops from the start of each make one rewrite. The fewest removed ops will do."""
        if not added:
            return 1, 0
        if len(removed) == 1 and any(
            self.links.get(x) in self.b.writes[added[-1]] for x in self.a.writes[removed[0]]
        ):
            return 1, len(added)
        ours, theirs = [_origin(self.a.ops[at]) for at in removed], [_origin(self.b.ops[at]) for at in added]
        # An op that came from the same line of code as another is its replacement, or part of that.
        if ours[0] != theirs[0] and (theirs[0] in ours) != (ours[0] in theirs):
            return (1, 0) if theirs[0] in ours else (0, 1)
        own = next((n for n, origin in enumerate(theirs) if origin != ours[0]), len(theirs))
        needed: set[Value] = set()
        inner: set[Value] = set()
        unread: set[Value] = set()
        for width, at in enumerate(removed, 1):
            needed.update(filter(None, [self._twin(x) for x in self.a.reads[at] if x not in inner]))
            inner.update(self.a.writes[at])
            unread.difference_update(self.a.reads[at])
            if own and ours[width - 1] != ours[0]:
                break
            is_last = bool(own) and ours[width : width + 1] != ours[:1] and any(ours[0])
            # Several ops make one rewrite only if they lead to one result.
            if not unread and (length := self._replacement(at, needed, added[: own or None], is_last)):
                return width, length
            unread.update(self.a.writes[at][:1])
            if any(value in self.links for value in self.a.writes[at]):
                break
        return 1, 0

    def _replacement(self, last: int, needed: set[Value], added: Sequence[int], is_last: bool) -> int:
        """How many added ops it takes to get from the `needed` values to the result of `last`."""
        b, results = self.b, self.a.writes[last]
        target = self.links.get(results[0]) if results else None
        unread, made, best = set(needed), set(), 0
        for length, at in enumerate(added, 1):
            unread.difference_update(b.reads[at])
            is_foreign = any(y not in needed and y not in made and y in b.makers for y in b.reads[at])
            made.update(b.writes[at])
            if is_foreign and not is_last:
                break
            if target in made:
                return length
            if not self.linked.isdisjoint(b.writes[at]):
                break
            if target is None and (is_last or not unread) and _alike(results, b.writes[at]):
                best = length
                if not is_last:
                    break
        return best


def _origin(op: Operator) -> tuple[object, ...]:
    return op.scope, op.source


def _alike(old: Sequence[Value], new: Sequence[Value]) -> bool:
    if not old or not new:
        return not old and not new
    x, y = variable_of(old[0]), variable_of(new[0])
    return not (x.type and y.type) or (x.dtype, x.shape, x.type) == (y.dtype, y.shape, y.type)
