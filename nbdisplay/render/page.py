"""Makes a complete HTML document of a view."""

import re

from markupsafe import Markup

from ..document import printable
from . import assets


def render_page(view: str, title: str) -> str:
    # A view takes its theme from the notebook around it. A page takes the same colours from the browser.
    dark = re.findall(r'\[data-theme="dark"\][^{]*(\{.*?\})', assets.minified("base.css"))[0]
    template = assets.template("page.html")
    return template.render(view=Markup(view), title=printable(title), dark_colours=Markup(dark)) + "\n"
