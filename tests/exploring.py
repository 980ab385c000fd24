"""Drives an explorer's widgets as a browser would, and reads what they show."""

import contextlib
import html
import re
import time

import ipywidgets
import numpy as np
from support import Page

import nbdisplay as nd
from nbdisplay.adapters.shared.sliced import SlicedValues
from nbdisplay.model.tensor import Tensor


def live_widgets():
    module = ipywidgets.widgets.widget
    return dict(module._instances if hasattr(module, "_instances") else module.Widget.widgets)


def exploring(obj, **options):
    return contextlib.closing(nd.explore(obj, **options))


def enter(widget, value):
    """The message that the front end sends when the user sets a control."""
    if widget.has_trait("index"):
        labels = list(widget._options_labels)
        widget.set_state({"index": labels.index(value) if isinstance(value, str) else value})
    else:
        widget.set_state({"value": value})


def click(button):
    assert not button.disabled and is_shown(button)
    button.click()


def is_shown(widget):
    return "nbd-hidden" not in widget._dom_classes


def text(widget):
    return Page(widget.value).text


def said(pane):
    return text(pane.desk.text)


def table(pane):
    """The column labels, the row labels, and the rows of cells."""
    rows = [
        [html.unescape(re.sub("<[^>]+>", "", cell)) for cell in re.findall("<t[dh] .*?</t[dh]>", row)]
        for row in re.findall("<tr .*?</tr>", pane.table.value)
    ]
    return rows[0][1:], [row[0] for row in rows[1:]], [row[1:] for row in rows[1:]]


def numbers(picker):
    return [int(label) if label.strip() else None for label in picker.choice._options_labels]


def lines(picker):
    """Without the margin."""
    return text(picker.rows).split("\n")[: len(numbers(picker))]


def slow_store(length=400_000, delay=lambda: time.sleep(0.2)):
    """Its NaNs are 1,000 rows from the end, and each read of more than a window is delayed."""

    def read(box):
        rows, columns = (np.arange(each.start, each.stop) for each in box)
        if rows.size * columns.size > 2**18:
            delay()
        return np.where(rows[:, None] == length - 1000, np.nan, columns.astype("f4"))

    values = SlicedValues((length, 1000), read)
    values.place = "disk"
    return Tensor("store", values.shape, "float32", values)


def layered(layers, epsilon=1e-5, dropout=()):
    """Four ops a layer, with a residual connection."""
    program = nd.Program()
    block = program.current_block()
    x = block.create_var("x", [2, 8])
    for layer in range(layers):
        others = {"matmul": block.create_parameter(f"h.{layer}.weight", [8, 8]), "add": x}
        for kind in ("layer_norm", "matmul", "gelu", *["dropout"] * (layer in dropout), "add"):
            y = block.create_var(f"{kind}_{layer}", [2, 8])
            attrs = {"epsilon": epsilon if layer == 1 else 1e-5} if kind == "layer_norm" else {}
            inputs = {"X": x, "Y": others.get(kind)}
            block.append_op(kind, inputs, {"Out": y}, attrs, f"h.{layer}.mlp", ("model.py", 7))
            x = y
    return program
