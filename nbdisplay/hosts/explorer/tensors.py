"""The controls of a tensor."""

from functools import partial

import ipywidgets

from ...analysis.explorer import regions, seeking, slicing
from ...analysis.explorer.regions import Window
from ...analysis.explorer.slicing import Place
from ...layout.explorer import slice_page
from ...layout.explorer.listing import Member
from ...model.tensor import Index, Values
from ...settings import Options
from ..pipeline import as_html, view_of
from . import clicks
from .desk import Desk
from .kit import Kit, html, mark, offer, reveal

_SLIDERS = 8
_EXTENTS = ("the whole tensor", "the slice", "the window")
_TURNS = {"↑": (-1, 0, "up"), "↓": (1, 0, "down"), "←": (0, -1, "left"), "→": (0, 1, "right")}


class TensorPane:
    member: Member
    values: Values
    place: Place

    def __init__(self, kit: Kit, options: Options) -> None:
        self.options = options
        self.desk = desk = Desk(kit)
        self._window: Window | None = None
        self._slid: list[int] = []
        watch, button = desk.watch, desk.button
        field = partial(kit.make, ipywidgets.Text, continuous_update=False)
        menu = partial(kit.make, ipywidgets.Dropdown)

        self.slice = field("slice", description="slice", placeholder="0, :, 10:20")
        self.index = field("index", description="go to")
        self.rows, self.columns = menu("rows", description="rows"), menu("columns", description="columns")
        self.extent = menu("extent", description="of", options=_EXTENTS)
        self.sliders = [kit.make(ipywidgets.IntSlider, "slider") for _ in range(_SLIDERS)]
        watch(self.slice, lambda: self.show(self.place.sliced(self.slice.value)))
        watch(self.index, lambda: self.show(self.place.jumped(self.index.value)))
        watch(self.rows, lambda: self.show(self.place.with_rows(self.rows.value)))
        watch(self.columns, lambda: self.show(self.place.with_columns(self.columns.value)))
        for position, slider in enumerate(self.sliders):
            watch(slider, partial(self._slide, position))
        self.turns = {
            steps[:2]: button(label, f"One page {steps[2]}", partial(self._turn, *steps[:2]))
            for label, steps in _TURNS.items()
        }
        self.nonfinite = button("next NaN/Inf", "Search the whole tensor, from the cursor on", self._next)
        self.minimum = button("min", "Go to the smallest finite value", partial(self._extreme, False))
        self.maximum = button("max", "Go to the largest finite value", partial(self._extreme, True))

        self.header, self.expression = kit.page(), kit.page("expression")
        self.overview, self.heatmap, self.table = kit.page("overview"), kit.page(), kit.page("table")
        self.axes = kit.box("group", self.rows, self.columns)
        self.seek = kit.box("group", self.nonfinite, self.minimum, self.maximum, self.extent)
        controls = kit.box(
            "controls",
            kit.box("bar", self.slice, self.axes),
            kit.box("sliders", *self.sliders),
            kit.box("bar", self.index, kit.box("group", *self.turns.values()), self.seek),
        )
        self.live = kit.box(
            "column",
            controls,
            kit.box("bar", self.expression, desk.widget),
            self.overview,
            kit.box("figures", self.heatmap, self.table),
        )
        self.widget = kit.box("column tensor", self.header, self.live)

    def open(self, member: Member) -> None:
        tensor = member.tensor
        self.member, self._window = member, None
        is_live = tensor.values is not None and (tensor.size or 0) > 1
        self.desk.clear()
        reveal(self.live, False)
        if not is_live:
            title = html([slice_page.title(member.title)]) if member.title else ""
            self.header.value = title + view_of(tensor, self.options._replace(scope=None)._asdict(), as_html)
            return
        assert tensor.values is not None and tensor.shape is not None
        self.values = tensor.values.held()
        self.header.value = html([slice_page.header(tensor, member.title)])
        self.extent.index = 0 if seeking.is_quick(self.values) else 2
        reveal(self.seek, self.values.numeric)
        reveal(self.axes, len(tensor.shape) > 1)
        self.show(slicing.start(tensor.shape))
        reveal(self.live, True)

    def show(self, place: Place) -> None:
        """All is read and drawn before any widget changes, so a failure leaves the view as it was."""
        name, options = self.member.expression, self.options
        window, page = self._read(place), place.block(regions.page_sizes(place))
        pages = {
            self.expression: html([slice_page.expression_line(name, place)]),
            self.overview: html(slice_page.overview(name, place, window, options)),
            self.heatmap: clicks.heatmap(slice_page.heatmap(window), window, page),
            self.table: clicks.table(slice_page.table(name, place, window, page, options), place, page),
        }
        self.place = place
        for widget, content in pages.items():
            widget.value = content
        self._set_controls(place)

    def _read(self, place: Place) -> Window:
        box, known = regions.window_box(self.values, place), self._window
        if known and (known.box, known.axes) == (box, place.axes):
            return known
        window = regions.read_window(self.member.tensor, box, place.axes, self.options.stats is not False)
        # Other values may change under us, and are cheap to read again.
        self._window = window if self.values.place == "deferred" else None
        return window

    def _set_controls(self, place: Place) -> None:
        self.slice.value = slice_page.slice_text(place)
        self.index.value = slice_page.index_text(place.cursor)
        axes = [(slice_page.axis_label(place, axis), axis) for axis in range(len(place.shape))]
        offer(self.rows, [*axes, ("none", None)], len(axes) if place.down is None else place.down)
        offer(self.columns, axes, place.across)
        for steps, button in self.turns.items():
            button.disabled = regions.turned(place, *steps) == place
        self._slid = [*place.others, *regions.paged_axes(place)][:_SLIDERS]
        for position, slider in enumerate(self.sliders):
            reveal(slider, position < len(self._slid))
        for slider, axis in zip(self.sliders, self._slid):
            kept = place.selected[axis]
            # In one message, or the browser would clamp the old value to the new range and send it back.
            with slider.hold_sync(), slider.hold_trait_notifications():
                slider.min, slider.max = sorted((kept[0], kept[-1]))
                slider.step, slider.value = abs(kept.step), place.cursor[axis]
                slider.description = slice_page.slider_label(place, axis)
            mark(slider, "pager", axis in place.axes)

    def _slide(self, position: int) -> None:
        self.show(self.place.slid(self._slid[position], self.sliders[position].value))

    def _turn(self, down: int, across: int) -> None:
        self.show(regions.turned(self.place, down, across))

    def _next(self) -> None:
        place = self.place

        def arrive(index: Index | None) -> None:
            self.show(place if index is None else place.at(index))
            self.desk.say(slice_page.nonfinite_found(place.cursor, index))

        work = partial(seeking.next_nonfinite, self.values, place.shape, place.cursor)
        self.desk.run("searching for NaN and Inf", work, arrive)

    def _extreme(self, largest: bool) -> None:
        place, extent = self.place, self.extent.value
        boxes = [tuple(map(range, place.shape)), place.plane, regions.window_box(self.values, place)]

        def arrive(found: seeking.Extreme | None) -> None:
            self.show(place if found is None else place.at(found.at))
            self.desk.say(slice_page.extreme_found(extent, largest, found, self.member.tensor))

        work = partial(seeking.extreme, self.values, place.shape, boxes[self.extent.index], largest)
        self.desk.run(f"searching {extent}", work, arrive)
