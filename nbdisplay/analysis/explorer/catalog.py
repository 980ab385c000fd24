"""A long list of ops or tensors, indexed once so that any search or filter of it is quick."""

import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...model.tensor import Array

_LONGEST_QUERY = 1000
_MOST_WORDS = 16
_PATIENCE, _PATIENCE_PER_BYTE = 1.0, 1e-7
_ENCODING = ("utf-8", "surrogatepass")

# Python cannot stop a match that runs away, except by ending its process. The watchdog needs no GIL.
_MATCHER = """
import faulthandler, os, re, sys
faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)
pattern, gap, texts = sys.stdin.buffer.read().decode("utf-8", "surrogatepass").partition("\\0")
try:
    search = re.compile(pattern).search
except Exception as error:
    sys.stdout.buffer.write(str(error).encode("utf-8", "replace"))
    sys.exit(2)
texts = (texts.lower() if sys.argv[2] == "lower" else texts).split("\\0") if gap else []
sys.stdout.buffer.write(bytes(map(bool, map(search, texts))))
sys.stdout.flush()
os._exit(0)
"""


class Query(NamedTuple):
    text: str = ""
    field: str = ""
    """Which column the text is looked for in. With "", any."""
    regex: bool = False
    kind: str | None = None
    """An op type or a dtype."""
    subset: str = ""
    order: str = ""


class Column:
    """Some texts for each item. Each distinct text is matched once."""

    def __init__(self, items: Iterable[Sequence[str]]) -> None:
        listed = list(items)
        numbers: dict[str, int] = {}
        self.codes = np.array([numbers.setdefault(t, len(numbers)) for t in chain.from_iterable(listed)], int)
        self.owners = np.repeat(np.arange(len(listed)), list(map(len, listed)))
        self.size = len(listed)
        self.texts = list(numbers)
        self.folded = [text.casefold() for text in numbers]
        self.packed = "".join(["\0" + text.replace("\0", " ") for text in numbers]).encode(*_ENCODING)

    def items(self, hits: Sequence[bool] | Array) -> Array:
        """Which items have one of the texts that are marked."""
        found = np.zeros(self.size, bool)
        found[self.owners[np.asarray(hits, bool)[self.codes]]] = True
        return found


class Catalog:
    orders: Sequence[str] = ()
    """The names of the orders other than its own."""

    def __init__(
        self, columns: Mapping[str, Column], kinds: Sequence[str], subsets: Mapping[str, Array]
    ) -> None:
        """`kinds` has each item's op type or dtype; `subsets` has a mask for each filter."""
        self.columns = columns
        self.size = len(kinds)
        self.subsets = dict(subsets)
        self._kinds = Column([kind] for kind in kinds)

    @cached_property
    def kinds(self) -> dict[str, int]:
        """With their counts, the most frequent first."""
        counts = np.bincount(self._kinds.codes).tolist()
        return dict(sorted(zip(self._kinds.texts, counts), key=lambda pair: (-pair[1], pair[0])))

    def select(self, query: Query) -> Array:
        """The numbers of the items that the query picks, in their own order."""
        kept = self._matches(query)
        if query.kind is not None:
            kept &= self._kinds.items([text == query.kind for text in self._kinds.texts])
        return np.flatnonzero(kept)

    def arrange(self, numbers: Array, query: Query) -> Array:
        """Those of the query's subset, in its order: the largest first, and ties as they were."""
        if query.subset:
            numbers = numbers[self.subsets[query.subset][numbers]]
        return (
            numbers[np.argsort(-self.keys(query.order)[numbers], kind="stable")] if query.order else numbers
        )

    def keys(self, order: str) -> Array:
        raise KeyError(order)

    def _matches(self, query: Query) -> Array:
        if len(query.text) > _LONGEST_QUERY or (len(query.text.split()) > _MOST_WORDS and not query.regex):
            raise ValueError(f"a search can have {_LONGEST_QUERY:,} characters and {_MOST_WORDS} words")
        columns = [self.columns[query.field]] if query.field else list(self.columns.values())
        if query.regex and query.text:
            tests: list[Sequence[Array]] = [_regex_hits(query.text, columns)]
        else:
            words = query.text.casefold().split()
            tests = [[np.array([word in text for text in each.folded]) for each in columns] for word in words]
        kept = np.ones(self.size, bool)
        for hits in tests:
            kept &= np.any([column.items(each) for column, each in zip(columns, hits)], axis=0)
        return kept


def _regex_hits(pattern: str, columns: Sequence[Column]) -> list[Array]:
    message = b"".join([pattern.replace("\0", r"\0").encode(*_ENCODING), *(each.packed for each in columns)])
    seconds = _PATIENCE + _PATIENCE_PER_BYTE * len(message)
    # A pattern with no capital ignores case. Lowering the texts is quicker than re.IGNORECASE.
    case = "kept" if any(map(str.isupper, re.sub(r"\\.", "", pattern))) else "lower"
    command = [sys.executable, "-I", "-S", "-c", _MATCHER, str(seconds), case]
    done = subprocess.run(command, input=message, capture_output=True)
    if done.returncode == 2:
        raise ValueError(f"not a regular expression: {done.stdout.decode()}")
    if done.returncode:
        raise ValueError(f"this regular expression was stopped after {seconds:.0f} s: it backtracks too much")
    return np.split(np.frombuffer(done.stdout, bool), np.cumsum([len(each.texts) for each in columns])[:-1])
