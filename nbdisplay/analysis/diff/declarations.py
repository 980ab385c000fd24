"""Pairs the inputs, parameters and state of two blocks. Names and positions are evidence, not proof."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from ...model.program import Variable
from .wiring import Graph, Value, Wiring

Pairs = dict[Variable, Variable]
_MOSTLY = 0.8


class Declarations:
    def __init__(self, wirings: tuple[Wiring, Wiring], graphs: tuple[Graph, Graph]) -> None:
        self.wirings, self.graphs = wirings, graphs
        self.a, self.b = (wiring.declared(graph.block) for wiring, graph in zip(wirings, graphs))

    def _classes(self) -> Iterator[tuple[bool, list[Variable], list[Variable]]]:
        """Inputs, then what persists."""
        for persists in (False, True):
            ours, theirs = (
                [each for each in side if each.persistable == persists] for side in (self.a, self.b)
            )
            yield persists, ours, theirs

    def _alike(self, x: Variable, y: Variable) -> bool:
        return self.wirings[0].type_number(x) == self.wirings[1].type_number(y)

    def _by_position(self, ours: Sequence[Variable], theirs: Sequence[Variable]) -> Pairs:
        if len(ours) != len(theirs):
            return {}
        is_signature = bool(ours) and ours[0] in self.graphs[0].block.args
        unlike = sum([not self._alike(*pair) for pair in zip(ours, theirs)])
        shuffled = unlike and sorted(map(self.wirings[0].type_number, ours)) == sorted(
            map(self.wirings[1].type_number, theirs)
        )
        return dict(zip(ours, theirs)) if is_signature or not shuffled else {}

    def likely(self) -> Pairs:
        """The pairs that can guide the matching of ops."""
        likely: Pairs = {}
        for persists, ours, theirs in self._classes():
            named = _by_name(ours, theirs)
            if named and len(named) >= _MOSTLY * min(len(ours), len(theirs)) and self._keep_order(named):
                likely |= named
            elif not persists:
                likely |= self._by_position(ours, theirs)
        return likely

    def _keep_order(self, named: Pairs) -> bool:
        """Names that were dealt out anew are in another order, both as declared and as used."""
        if _mostly_in_order(named, self.a, self.b):
            return True
        return _mostly_in_order(named, *(list(graph.users) for graph in self.graphs))

    def settled(self, to_b: Sequence[int]) -> tuple[Pairs, bool]:
        """By name or by position, whichever the matched ops bear out; the rest by how they are used.

        Also whether some matched ops contradict the pairs.
        """
        votes = self._votes(to_b)
        pairs: Pairs = {}
        for persists, ours, theirs in self._classes():
            named, placed = _by_name(ours, theirs), self._by_position(ours, theirs)
            for_names, for_places = _score(named, votes), _score(placed, votes)
            # Inputs keep their places unless the names say otherwise. Weights come in any order.
            keep_places = not persists and (for_places >= for_names or len(named) < len(ours))
            if placed and (keep_places or for_places > max(for_names, 0)):
                pairs |= placed
            elif for_names >= 0 or len(named) == len(ours) == len(theirs) or _is_unmoved(named, ours, theirs):
                pairs |= named
        taken = set(pairs.values())
        for (x, y), _ in votes.most_common():
            if x not in pairs and y not in taken:
                pairs[x] = y
                taken.add(y)
        return pairs, any(pairs.get(x) is not y for x, y in votes)

    def _votes(self, to_b: Sequence[int]) -> Counter[tuple[Variable, Variable]]:
        ours, theirs = set(self.a), set(self.b)
        reads = self.graphs[1].reads
        return Counter([
            (x, y)
            for j, values in zip(to_b, self.graphs[0].reads)
            if j >= 0 and not ours.isdisjoint(values) and len(values) == len(reads[j])
            for x, y in zip(values, reads[j])
            if type(x) is Variable and type(y) is Variable and x in ours and y in theirs
        ])  # fmt: skip

    def unused(self, ours: Sequence[Variable], theirs: Sequence[Variable]) -> Pairs:
        """Among those still unpaired: one that nothing reads goes with the next of its type."""
        a, b = self.wirings
        pairs: Pairs = {}
        for reads in ((False, False), (True, False), (False, True)):
            waiting: dict[tuple[int, bool], list[Variable]] = {}
            taken = set(pairs.values())
            for y in reversed(theirs):
                if y not in taken and (y in b.used) == reads[1]:
                    waiting.setdefault((b.type_number(y), y.persistable), []).append(y)
            for x in ours:
                alike = waiting.get((a.type_number(x), x.persistable))
                if alike and x not in pairs and (x in a.used) == reads[0]:
                    pairs[x] = alike.pop()
        return pairs


def _by_name(ours: Sequence[Variable], theirs: Sequence[Variable]) -> Pairs:
    named = {value.name: value for value in theirs}
    return {value: named[value.name] for value in ours if value.name in named}


def _is_unmoved(named: Pairs, ours: Sequence[Variable], theirs: Sequence[Variable]) -> bool:
    """Whether one list only continues the other."""
    return all(named.get(x) is y for x, y in zip(ours, theirs))


def _mostly_in_order(
    pairs: Mapping[Variable, Variable], ours: Sequence[Value], theirs: Sequence[Value]
) -> bool:
    ranks = {value: rank for rank, value in enumerate(theirs)}
    order = [ranks[pairs[x]] for x in ours if type(x) is Variable and x in pairs and pairs[x] in ranks]
    return sum([first < second for first, second in pairwise(order)]) >= _MOSTLY * (len(order) - 1)


def _score(pairs: Pairs, votes: Counter[tuple[Variable, Variable]]) -> int:
    """The uses that agree with the pairs, less those that contradict them."""
    taken = set(pairs.values())
    return sum([n if pairs.get(x) is y else -n for (x, y), n in votes.items() if x in pairs or y in taken])
