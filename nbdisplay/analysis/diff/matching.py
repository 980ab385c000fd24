"""Finds which op of one block is which op of another.

A draft comes from what the ops compute, then from their order. Where the draft's wiring holds, it
stands. The ops around each fault are matched again along the data flow, the best supported first,
and what is still changed may trade partners.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import product

from .alignment import Token, align, unique_pairs
from .wiring import Graph, Value, variable_of

UNMATCHED = -1
_AGREES, _MAY_AGREE, _OPEN, _CONFLICTS = 2, 1, 0, -1
_SAME_KEY, _SAME_USER, _SAME_SCOPE = 4, 3, 2
_USERS_WEIGHED = 4
_NEIGHBOURS = 6
_MOST_POLISHED = 100
_MOST_COMBINATIONS = 36


def match_ops(a: Graph, b: Graph, known: Mapping[Value, Value]) -> list[int]:
    """The position in `b` of each op of `a`. `known` pairs some values that come from outside."""
    # Most often nothing changed but the names, or nothing but a few ops that came or went.
    obvious = list(enumerate(range(len(a.ops)))) if a.keys == b.keys else _namesakes(a, b)
    if obvious:
        matcher = _Matcher(a, b, known)
        matcher.join_all(obvious)
        if not any(map(matcher.is_changed, matcher.faults())):
            return matcher.to_b
    matcher = _Matcher(a, b, known)
    matcher.draft()
    matcher.repair()
    matcher.join_strays()
    matcher.polish()
    return matcher.to_b


def _namesakes(a: Graph, b: Graph) -> list[tuple[int, int]]:
    """The pairs, if one block's ops are all in the other, under the same names and in the same order."""

    def signs(graph: Graph) -> Iterator[tuple[int, Hashable]]:
        for key, writes in zip(graph.keys, graph.writes):
            yield key, variable_of(writes[0]).name if writes else None

    shorter, longer = (a, b) if len(a.ops) < len(b.ops) else (b, a)
    remaining, spare = enumerate(signs(longer)), len(longer.ops) - len(shorter.ops)
    places: list[int] = []
    for sign in signs(shorter):
        for at, other in remaining:
            if other == sign:
                places.append(at)
                break
            if at - len(places) >= spare:
                return []
    return list(enumerate(places)) if shorter is a else [(i, j) for j, i in enumerate(places)]


class _Matcher:
    def __init__(self, a: Graph, b: Graph, known: Mapping[Value, Value]) -> None:
        self.a, self.b, self.known = a, b, known
        self.to_b, self.to_a = [UNMATCHED] * len(a.ops), [UNMATCHED] * len(b.ops)
        self.image: dict[Value, Value] = dict(known)
        self.claimed = set(known.values())
        self._drafted: set[tuple[int, int]] = set()
        self._offers: list[tuple[int, int, int]] = []

    def join_all(self, pairs: Iterable[tuple[int, int]]) -> None:
        to_a, to_b, image, ours, theirs = self.to_a, self.to_b, self.image, self.a.writes, self.b.writes
        for i, j in pairs:
            to_b[i], to_a[j] = j, i
            for x, y in zip(ours[i], theirs[j]):
                image[x] = y

    def _part_all(self, pairs: Iterable[tuple[int, int]]) -> None:
        for i, j in pairs:
            self.to_b[i] = self.to_a[j] = UNMATCHED
            for value in self.a.writes[i]:
                self.image.pop(value, None)

    def draft(self) -> None:
        a, b = self.a, self.b
        labels_b = {value: id(value) for value in self.claimed}
        labels_a = {x: labels_b[y] for x, y in self.known.items()}
        (ours, tokens_a), (theirs, tokens_b) = _signs(a, labels_a), _signs(b, labels_b)
        self.join_all([*unique_pairs(ours[:-1], theirs[:-1]), (len(ours) - 1, len(theirs) - 1)])
        left = [i for i, j in enumerate(self.to_b) if j == UNMATCHED]
        if not set(ours).isdisjoint([theirs[j] for j, i in enumerate(self.to_a) if i == UNMATCHED]):
            self._join_twins(ours, theirs)
            left = [i for i in left if self.to_b[i] == UNMATCHED]
        right = [j for j, i in enumerate(self.to_a) if i == UNMATCHED]
        pairs = align([tokens_a[i] for i in left], [tokens_b[j] for j in right])
        self.join_all([(left[i], right[j]) for i, j in pairs])
        moved: dict[int, list[int]] = defaultdict(list)
        for j in reversed(right):
            if self.to_a[j] == UNMATCHED:
                moved[theirs[j]].append(j)
        self.join_all(
            [(i, moved[ours[i]].pop()) for i in left if self.to_b[i] == UNMATCHED and moved.get(ours[i])]
        )

    def _join_twins(self, ours: list[int], theirs: list[int]) -> None:
        """Ops that compute the same thing are told apart by who reads them."""
        for i in reversed(range(len(ours))):
            if self.to_b[i] != UNMATCHED:
                for pair in self._free_makers(i, self.to_b[i]):
                    if ours[pair[0]] == theirs[pair[1]] and self._are_free(*pair):
                        self.join_all([pair])

    def faults(self) -> set[int]:
        """The matched ops of `a` at either end of an edge that does not hold."""
        a, b, image = self.a, self.b, self.image.get
        found: set[int] = set()
        for i, j in enumerate(self.to_b):
            if j == UNMATCHED or list(map(image, a.reads[i])) == b.reads[j]:
                continue
            if len(a.reads[i]) != len(b.reads[j]):
                found.add(i)
            for x, y in zip(a.reads[i], b.reads[j]):
                if self._edge(x, y) < _MAY_AGREE and not (
                    a.keys[i] == b.keys[j] and self._is_rewritten(x, y)
                ):
                    found.update([i, a.makers.get(x, i), self.to_a[b.makers.get(y, j)]])
        return {i for i in found if i != UNMATCHED and self.to_b[i] != UNMATCHED}

    def _is_rewritten(self, x: Value, y: Value) -> bool:
        """Whether both come from unmatched ops that can never be matched with each other."""
        i, j = self.a.makers.get(x), self.b.makers.get(y)
        if i is None or j is None or not self.to_b[i] == self.to_a[j] == UNMATCHED:
            return False
        return self.a.types[i] != self.b.types[j] and variable_of(x).shape == variable_of(y).shape

    def _edge(self, x: Value, y: Value) -> int:
        if self.image.get(x) is y:
            return _AGREES
        i, j = self.a.makers.get(x), self.b.makers.get(y)
        if i is None and j is None and x not in self.image and y not in self.claimed:
            return _MAY_AGREE
        is_open = (i is not None and self.to_b[i] == UNMATCHED) or (
            j is not None and self.to_a[j] == UNMATCHED
        )
        return _OPEN if is_open else _CONFLICTS

    def repair(self) -> None:
        a, to_b = self.a, self.to_b
        self._drafted = {(i, to_b[i]) for i in self.faults() - {len(a.ops) - 1}}
        self._part_all(self._drafted)
        kinds = {kind for kind, i in zip(self.b.types, self.to_a) if i == UNMATCHED}
        free = [i for i, j in enumerate(to_b) if j == UNMATCHED and a.types[i] in kinds]
        self._offer(self._drafted)
        for value in {value for i in free for value in a.reads[i] if value in self.image}:
            self._offer(self._free_users(value, self.image[value]))
        for user in {user for i in free for value in a.writes[i] for user, _ in a.users.get(value, ())}:
            if to_b[user] != UNMATCHED:
                self._offer(self._free_makers(user, to_b[user]))
        while self._offers:
            _, i, j = heapq.heappop(self._offers)
            if self._are_free(i, j) and self._support(i, j):
                self.join_all([(i, j)])
                self._offer(self._free_makers(i, j))
                for x, y in zip(a.writes[i], self.b.writes[j]):
                    self._offer(self._free_users(x, y))

    def join_strays(self) -> None:
        """An op that moved and has an edit beside it has nothing to lead to it."""
        a, b = self.a, self.b
        strays: dict[int, list[int]] = defaultdict(list)
        for j, i in enumerate(self.to_a):
            if i == UNMATCHED:
                strays[b.keys[j]].append(j)
        for i, matched in enumerate(self.to_b if strays else ()):
            for j in strays.get(a.keys[i], [])[:_NEIGHBOURS] if matched == UNMATCHED else ():
                edges = list(zip(a.reads[i], b.reads[j]))
                is_rooted = any(
                    x in self.image or y in self.claimed or self._has_partner(y) for x, y in edges
                )
                if is_rooted and all(self._holds(x, y) for x, y in edges):
                    self.join_all([(i, j)])
                    strays[a.keys[i]].remove(j)
                    break

    def _has_partner(self, y: Value) -> bool:
        return y in self.b.makers and self.to_a[self.b.makers[y]] != UNMATCHED

    def polish(self) -> None:
        """Trade a changed op's partner for a neighbour of its type, where that leaves fewer changes."""
        a, b, to_a, to_b = self.a, self.b, self.to_a, self.to_b
        suspects = {i for i, j in enumerate(to_b) if j != UNMATCHED and a.keys[i] != b.keys[j]}
        suspects |= {i for i, _ in self._drafted if to_b[i] != UNMATCHED}
        changed = [i for i in sorted(suspects) if self.is_changed(i)]
        for at in changed[:_MOST_POLISHED]:
            for i in [at, *[a.makers[x] for x in a.reads[at][:_NEIGHBOURS] if x in a.makers]]:
                if to_b[i] != UNMATCHED and self.is_changed(at):
                    trades = [(other, to_b[i]) for other in _neighbours(a, i)]
                    trades += [(i, other) for other in _neighbours(b, to_b[i])]
                    any(self._trade(*pair) for pair in trades if to_a[pair[1]] != pair[0])

    def _trade(self, i: int, j: int) -> bool:
        """Pair them, and their present partners with each other, if that is better."""
        k, m = self.to_a[j], self.to_b[i]
        old = [pair for pair in ((i, m), (k, j)) if UNMATCHED not in pair]
        new = [pair for pair in ((i, j), (k, m)) if UNMATCHED not in pair]
        affected = {i, k, *_readers(self.a, i), *_readers(self.a, k)}
        affected.update([self.to_a[user] for at in (j, m) for user in _readers(self.b, at)])
        affected.discard(UNMATCHED)
        before = sum(map(self.is_changed, affected))
        self._part_all(old)
        self.join_all(new)
        if sum(map(self.is_changed, affected)) < before:
            return True
        self._part_all(new)
        self.join_all(old)
        return False

    def is_changed(self, i: int) -> bool:
        a, b, j = self.a, self.b, self.to_b[i]
        if j == UNMATCHED:
            return False
        return a.keys[i] != b.keys[j] or not all(map(self._holds, a.reads[i], b.reads[j]))

    def _holds(self, x: Value, y: Value, steps: int = 2) -> bool:
        """Whether an edge holds, but for ops that were put into it or taken out of it."""
        edge = self._edge(x, y)
        if edge != _OPEN or not steps:
            return edge > _OPEN
        i, j = self.a.makers.get(x), self.b.makers.get(y)
        ours = self.a.reads[i] if i is not None and self.to_b[i] == UNMATCHED else None
        theirs = self.b.reads[j] if j is not None and self.to_a[j] == UNMATCHED else None
        if ours is not None and theirs is not None:
            return True
        earlier = [(each, y) for each in ours] if ours is not None else [(x, each) for each in theirs or ()]
        return any(self._holds(*pair, steps - 1) for pair in earlier[:_NEIGHBOURS])

    def _are_free(self, i: int, j: int) -> bool:
        return self.to_b[i] == self.to_a[j] == UNMATCHED and self.a.types[i] == self.b.types[j]

    def _free_makers(self, i: int, j: int) -> list[tuple[int, int]]:
        ours, theirs = self.a.makers, self.b.makers
        edges = zip(self.a.reads[i], self.b.reads[j])
        pairs = [(ours[x], theirs[y]) for x, y in edges if x in ours and y in theirs]
        return [pair for pair in pairs if self._are_free(*pair)]

    def _free_users(self, x: Value, y: Value) -> list[tuple[int, int]]:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (graph, value, taken) in enumerate(((self.a, x, self.to_b), (self.b, y, self.to_a))):
            for user, _ in graph.users.get(value, ()):
                if taken[user] == UNMATCHED:
                    groups[graph.types[user]][side].append(user)
        return [
            pair
            for ours, theirs in groups.values()
            if len(ours) * len(theirs) <= _MOST_COMBINATIONS
            for pair in product(ours, theirs)
        ]

    def _offer(self, pairs: Iterable[tuple[int, int]]) -> None:
        for i, j in pairs:
            if support := self._support(i, j):
                heapq.heappush(self._offers, (-support, i, j))

    def _support(self, i: int, j: int) -> int:
        """How much speaks for a pair; 0 if it should not be made."""
        a, b = self.a, self.b
        operands = [self._edge(x, y) for x, y in zip(a.reads[i], b.reads[j])]
        users = []
        for x, y in zip(a.writes[i], b.writes[j]):
            for user, place in a.users.get(x, [])[:_USERS_WEIGHED]:
                if self.to_b[user] != UNMATCHED:
                    reads = b.reads[self.to_b[user]]
                    is_read = y in reads[place : place + 1] or y in reads[:_MOST_COMBINATIONS]
                    users.append(is_read)
        is_same, is_drafted = a.keys[i] == b.keys[j], (i, j) in self._drafted
        conflicts = (_CONFLICTS in operands) + (False in users)
        agreement = sum([edge for edge in operands if edge > 0]) + _SAME_USER * sum(users)
        # To read the same value is little, if its result goes elsewhere and it says something else.
        if agreement and (is_same or is_drafted or True in users or not conflicts):
            agreement += _SAME_SCOPE * (a.scopes[i] == b.scopes[j])
            return 2 * (agreement + _SAME_KEY * is_same) + is_drafted
        is_akin = is_same or _OPEN not in operands or (a.ops[i].source or 0) == b.ops[j].source
        return int(is_drafted and conflicts < 2 and is_akin)


def _readers(graph: Graph, at: int) -> list[int]:
    values = graph.writes[at][:_NEIGHBOURS] if at != UNMATCHED else ()
    return [user for value in values for user, _ in graph.users.get(value, [])[:_MOST_COMBINATIONS]]


def _neighbours(graph: Graph, at: int) -> list[int]:
    """The ops of its type that it reads, that read it, or that read what it reads."""
    near = _readers(graph, at)
    for value in graph.reads[at][:_NEIGHBOURS]:
        near += [graph.makers.get(value, at), *[user for user, _ in graph.users[value][:_MOST_COMBINATIONS]]]
    kind = graph.types[at]
    return [each for each in dict.fromkeys(near) if each != at and graph.types[each] == kind][:_NEIGHBOURS]


def _signs(graph: Graph, labels: Mapping[Value, int]) -> tuple[list[int], list[Token]]:
    """For each op: a number for it and all that led to it, and its token."""
    of_value, histories, tokens = dict(labels), [], []
    known, label = of_value.get, labels.get
    for kind, key, scope, reads, writes in zip(
        graph.types, graph.keys, graph.scopes, graph.reads, graph.writes
    ):
        history = hash((key, *map(known, reads)))
        histories.append(history)
        tokens.append((hash(kind), key, hash((scope, *map(label, reads)))))
        for value in writes:
            of_value[value] = history = history + 1
    return histories, tokens
