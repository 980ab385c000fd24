"""The controls of a list: the ops of a program, a trace or a diff, or the leaves of a container."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice

import ipywidgets
import numpy as np

from ...analysis.explorer.catalog import Query
from ...layout.explorer.listing import Listing, Member, Neighbours, Row, counted_choices, heading
from ...model.tensor import Array
from ...settings import Options
from .desk import Desk
from .kit import Kit, Widget, html, reveal
from .picker import Picker
from .tensors import TensorPane

_RESULTS, _NEIGHBOURS = 12, 6
_MOST_KINDS = 500
_MOST_STEPS = 1000


class ListPane:
    def __init__(self, kit: Kit, listing: Listing, options: Options) -> None:
        self.kit, self.listing, self.options = kit, listing, options
        self.desk = desk = Desk(kit, self._set_arrangement)
        catalog = listing.catalog
        self.query, self.found = Query(), np.arange(catalog.size)
        self.picked: int | None = None
        self._matched: tuple[Query, Array] = Query(), self.found
        self._steps: list[int] = []

        def menu(
            name: str, label: str, first: tuple[str, str | None], rest: Sequence[tuple[str, str]]
        ) -> Widget:
            made = kit.make(ipywidgets.Dropdown, name, description=label, options=[first, *rest], index=0)
            reveal(made, len(rest) > (name in ("field", "kind")))
            return desk.watch(made, self._search)

        kinds = counted_choices(dict(islice(catalog.kinds.items(), _MOST_KINDS)))
        self.text = desk.watch(kit.make(ipywidgets.Text, "search", placeholder=listing.hint), self._search)
        self.regex = kit.make(
            ipywidgets.ToggleButton, "regex", description=".*", tooltip="Regular expression"
        )
        desk.watch(self.regex, self._search)
        self.field = menu("field", "in", ("anything", ""), [(name, name) for name in catalog.columns])
        self.kind = menu("kind", listing.kind_noun, ("any", None), kinds)
        self.subset = menu("subset", "show", ("all", ""), [(name, name) for name in catalog.subsets])
        self.order = menu("order", "sort by", ("position", ""), [(name, name) for name in catalog.orders])

        self.results = Picker(kit, desk, _RESULTS, self._draw, lambda at: self._pick(int(self.found[at])))
        self.header, self.details = kit.page(), kit.page("details")
        self.back = desk.button("back", "Return to the op picked before", self._back)
        self.sides = [_Side(self) for _ in range(2 * listing.has_neighbours)]
        self.card = kit.box(
            "column card",
            kit.box("head", self.details, self.back),
            *(side.picker.widget for side in self.sides),
        )
        self.opened = kit.box("column card")
        search = kit.box("group wide", self.text, self.regex)
        controls = kit.box("controls bar", search, self.field, self.kind, self.subset, self.order)
        parts = [self.header, controls, desk.widget, self.results.widget, self.card, self.opened]
        self.widget = kit.box("column listing", *parts)

    @cached_property
    def tensor(self) -> TensorPane:
        """Made when a tensor is first opened, and then used for every other."""
        pane = TensorPane(self.kit, self.options)
        self.opened.children = [pane.widget]
        return pane

    def start(self) -> None:
        self.header.value = html(self.listing.header())
        self.results.reset(len(self.found))
        reveal(self.card, False)
        reveal(self.opened, False)
        if self.options.scope:
            self.text.value = self.options.scope
            self._search()
        elif (first := self.listing.first_pick()) is None:
            self._draw()
        else:
            self._pick(first)

    def _search(self) -> None:
        controls = (self.text, self.field, self.regex, self.kind, self.subset, self.order)
        query = Query(*(control.value for control in controls))
        sought = query._replace(subset="", order="")
        if self._matched[0] != sought:
            self._matched = sought, self.listing.catalog.select(sought)
        matched = self._matched[1]

        def arrange(_: None = None) -> None:
            self.query, self.found = query, self.listing.catalog.arrange(matched, query)
            self.results.reset(len(self.found))
            self._draw()

        if due := self.listing.due(query, matched):
            self.desk.run("scanning", partial(self.listing.scan, due), arrange)
        else:
            arrange()

    def _draw(self) -> None:
        listing, numbers = self.listing, [int(self.found[at]) for at in self.results.positions]

        def draw(_: None = None) -> None:
            lines = listing.lines(numbers, self.query)
            self.results.draw(listing.count(len(self.found)), lines, numbers, self.picked)

        draw()
        self._set_arrangement()
        if wanted := listing.wanted(numbers):
            self.desk.run("scanning", partial(listing.scan, wanted), draw)

    def _set_arrangement(self) -> None:
        """The menus go back if the scan that they asked for was cut short."""
        self.subset.value, self.order.value = self.query.subset, self.query.order

    def _pick(self, number: int, is_return: bool = False) -> None:
        shown = self.listing.details(number)
        if self.sides and self.picked not in (None, number) and not is_return:
            self._steps = [*self._steps[-_MOST_STEPS:], self.picked]
        self.picked = number
        reveal(self.back, self._steps)
        reveal(self.card, not isinstance(shown, Member))
        if isinstance(shown, Member):
            self.open(shown)
        else:
            self.details.value = html(shown)
            reveal(self.opened, False)
        for side, neighbours in zip(self.sides, self.listing.neighbours(number)):
            side.fill(neighbours)
        # The list follows a step, if it has the op.
        if (at := np.flatnonzero(self.found == number)).size:
            self.results.reset(len(self.found), int(at[0]))
        self._draw()

    def follow(self, row: Row) -> None:
        if isinstance(row.target, Member):
            self.open(row.target)
        elif row.target is not None:
            self._pick(row.target)

    def open(self, member: Member) -> None:
        reveal(self.opened, True)
        self.tensor.open(member)

    def _back(self) -> None:
        self._pick(self._steps.pop(), is_return=True)


class _Side:
    """The producers or the consumers of the op that is picked."""

    def __init__(self, pane: ListPane) -> None:
        self.pane = pane
        self.neighbours = Neighbours("", ())
        self.picker = Picker(pane.kit, pane.desk, _NEIGHBOURS, self._draw, self._follow)

    def fill(self, neighbours: Neighbours) -> None:
        self.neighbours = neighbours
        self.picker.reset(len(neighbours.items))
        self._draw()

    def _row(self, position: int) -> Row:
        return self.pane.listing.neighbour(self.neighbours.items[position])

    def _draw(self) -> None:
        rows = [self._row(position) for position in self.picker.positions]
        numbers = [row.target if isinstance(row.target, int) else None for row in rows]
        title = heading(self.neighbours.title, len(self.neighbours.items))
        self.picker.draw(title, [row.line for row in rows], numbers, None)

    def _follow(self, position: int) -> None:
        self.pane.follow(self._row(position))
