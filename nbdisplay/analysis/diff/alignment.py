"""Lines up two sequences of ops, keeping their order."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

import numpy as np

Token = tuple[int, int, int]
"""What an op is, from coarse to fine: its type, all that it says, and its surroundings."""
Pairs = list[tuple[int, int]]

# A pair scores for each level that agrees. One of different types is never made.
_SCORES = (4, 4, 2)
_NEVER = -100
_SLACK = 48
_CUT_FROM, _APART, _STRETCH = 1000, 64, 16
_CHEAP_CELLS, _MOST_CELLS = 250_000, 4_000_000


def align(a: Sequence[Token], b: Sequence[Token]) -> Pairs:
    """The pairs of positions that score most. Past a size, the search is cut into parts."""
    pairs: Pairs = []
    pending: list[tuple[Sequence[int], Sequence[int]]] = [(range(len(a)), range(len(b)))]
    while pending:
        left, right = pending.pop()
        head = _agreeing(a, left, b, right)
        tail = _agreeing(a, left[head:][::-1], b, right[head:][::-1])
        pairs += zip(left[:head], right[:head])
        pairs += zip(left[len(left) - tail :], right[len(right) - tail :])
        left, right = left[head : len(left) - tail], right[head : len(right) - tail]
        types = {a[at][0] for at in left} & {b[at][0] for at in right}
        if not types:
            continue
        kept = [at for at in left if a[at][0] in types], [at for at in right if b[at][0] in types]
        if len(kept[0]) + len(kept[1]) < len(left) + len(right):
            # Without the ops of types that one side lacks, the ends may agree again.
            pending.append(kept)
            continue
        ours, theirs = [a[at] for at in left], [b[at] for at in right]
        if len(left) > _CUT_FROM and (cuts := _cuts(ours, theirs)):
            corners = pairwise([(0, 0), *cuts, (len(left), len(right))])
            pending += [(left[i:k], right[j:m]) for (i, j), (k, m) in corners]
            continue
        if len(left) * (abs(len(left) - len(right)) + 2 * _SLACK) <= _MOST_CELLS:
            pairs += [(left[i], right[j]) for i, j in _best_pairs(ours, theirs)]
            continue
        anchors = increasing(unique_pairs(ours, theirs))
        # The anchor nearest the middle, if there is one anywhere near it.
        middle = len(left) // 2, len(right) // 2
        i, j = min(anchors, key=lambda pair: abs(pair[0] - middle[0]), default=middle)
        i, j = (i, j) if len(left) // 16 < i < len(left) * 15 // 16 else middle
        pending += [(left[:i], right[:j]), (left[i:], right[j:])]
    return pairs


def _cuts(a: Sequence[Token], b: Sequence[Token]) -> Pairs:
    """Places well apart at which both sides agree for a stretch, from an op whose surroundings are unique."""
    cuts: Pairs = []
    for i, j in increasing(unique_pairs([each[2] for each in a], [each[2] for each in b])):
        if i >= (cuts[-1][0] if cuts else 0) + _APART and a[i : i + _STRETCH] == b[j : j + _STRETCH]:
            cuts.append((i, j))
    return cuts


def _agreeing(a: Sequence[Token], left: Iterable[int], b: Sequence[Token], right: Iterable[int]) -> int:
    length = 0
    for i, j in zip(left, right):
        if a[i] != b[j]:
            break
        length += 1
    return length


def unique_pairs(a: Sequence[Hashable], b: Sequence[Hashable]) -> Pairs:
    """The positions of each item that occurs once in both."""
    ours, theirs = Counter(a), Counter(b)
    places = {item: at for at, item in enumerate(b) if theirs[item] == 1}
    return [(at, places[item]) for at, item in enumerate(a) if item in places and ours[item] == 1]


def increasing(pairs: Pairs) -> Pairs:
    """The most of these pairs, which are sorted, whose second members increase too."""
    ends: list[int] = []
    lengths = []
    for _, second in pairs:
        lengths.append(length := bisect_left(ends, second))
        ends[length : length + 1] = [second]
    chosen: Pairs = []
    for pair, length in zip(reversed(pairs), reversed(lengths)):
        if length == len(ends) - 1 - len(chosen):
            chosen.append(pair)
    return chosen[::-1]


def _best_pairs(a: Sequence[Token], b: Sequence[Token]) -> Pairs:
    """Dynamic programming on a band of diagonals: in row i, column c stands for `b[i + c - below]`."""
    slack = min(max(_SLACK, _CHEAP_CELLS // (2 * len(a))), len(a), len(b))
    below = max(len(a) - len(b), 0) + slack
    width = abs(len(a) - len(b)) + 2 * slack + 1
    ours = np.array(a).T
    theirs = np.full((3, len(a) + width - 1), -1)
    theirs[:, below : below + len(b)] = np.array(b).T
    scores = np.full((len(a), width), _NEVER, np.int8)
    for level, score in enumerate(_SCORES):
        agrees = np.lib.stride_tricks.sliding_window_view(theirs[level], width) == ours[level][:, None]
        scores += agrees * np.int8(score if level else score - _NEVER)

    best = np.zeros((len(a) + 1, width), np.int32)
    for above, row, gains in zip(best, best[1:], scores):
        np.add(above, gains, out=row)
        np.maximum(row[:-1], above[1:], out=row[:-1])
        np.maximum.accumulate(row, out=row)

    pairs: Pairs = []
    i, column = len(a), len(b) - len(a) + below
    total = best.item(i, column)
    while total > 0:
        if column and best.item(i, column - 1) == total:
            column -= 1
        elif column + 1 < width and best.item(i - 1, column + 1) == total:
            i, column = i - 1, column + 1
        else:
            i -= 1
            pairs.append((i, i + column - below))
            total = best.item(i, column)
    return pairs
