"""One page of a list whose rows can be picked.

The rows are one HTML widget, drawn as everywhere else. A set of radio buttons lies over them, and
takes the clicks and the arrow keys.
"""

from collections.abc import Callable, Sequence
from functools import partial

import ipywidgets

from ...document import Line
from ...layout.explorer import listing
from .desk import Desk
from .kit import Kit, html, offer, reveal


class Picker:
    def __init__(
        self, kit: Kit, desk: Desk, size: int, on_turn: Callable[[], None], on_pick: Callable[[int], None]
    ) -> None:
        """`on_turn` is to draw the page that is now current. `on_pick` gets a position in the whole list."""
        self.size, self.length, self.page = size, 0, 0
        self._on_turn = on_turn
        self.title, self.rows = kit.page("caption"), kit.page("lines")
        self.choice = kit.make(ipywidgets.RadioButtons, "choice")
        self.number = kit.make(ipywidgets.IntText, "number", description="page", value=1)
        self.pages = kit.make(ipywidgets.Label, "pages")
        self.previous = desk.button("←", "Previous page", partial(self._step, -1))
        self.next = desk.button("→", "Next page", partial(self._step, 1))
        desk.watch(self.number, lambda: self._turn(self.number.value - 1))
        desk.watch(self.choice, lambda: on_pick(self.page * size + self.choice.index))
        self.pager = kit.box("group", self.number, self.pages, self.previous, self.next)
        top = kit.box("bar top", self.title, self.pager)
        self.widget = kit.box("column picker", top, kit.box("list", self.choice, self.rows))

    @property
    def last(self) -> int:
        return max(self.length - 1, 0) // self.size

    @property
    def positions(self) -> range:
        return range(self.length)[self.page * self.size :][: self.size]

    def reset(self, length: int, position: int = 0) -> None:
        self.length, self.page = length, position // self.size

    def _step(self, pages: int) -> None:
        self._turn(self.page + pages)

    def _turn(self, page: int) -> None:
        self.page = min(max(page, 0), self.last)
        self._on_turn()

    def draw(
        self, title: Line, lines: Sequence[Line], numbers: Sequence[int | None], picked: int | None
    ) -> None:
        """`numbers` go in the gutter. `picked` is one of them, or is on another page."""
        self.title.value = html([title])
        self.rows.value = "".join(map(html, listing.columns(lines)))
        # The front end tells radio buttons apart by their labels.
        labels = [" " * (at + 1) if number is None else str(number) for at, number in enumerate(numbers)]
        index = numbers.index(picked) if picked is not None and picked in numbers else None
        offer(self.choice, list(zip(labels, range(self.size))), index)
        self.number.value, self.pages.value = self.page + 1, f"of {self.last + 1:,}"
        self.previous.disabled, self.next.disabled = self.page == 0, self.page == self.last
        reveal(self.pager, self.last)
