"""The files in `templates/`."""

import re
from functools import cache

import jinja2

_LOADER = jinja2.PackageLoader("nbdisplay.templates", "")
_ENVIRONMENT = jinja2.Environment(loader=_LOADER, autoescape=True, undefined=jinja2.StrictUndefined)


def template(name: str) -> jinja2.Template:
    return _ENVIRONMENT.get_template(name)


@cache
def source(name: str) -> str:
    return _LOADER.get_source(_ENVIRONMENT, name)[0]


@cache
def minified(name: str) -> str:
    """A style sheet or script, without its comment lines and indentation: every output carries it."""
    text = re.sub(r"^\s*(//.*|/\*.*\*/)?\n|^ +", "", source(name), flags=re.MULTILINE)
    return re.sub(r"\n|(?<=[:,]) | (?={)", "", text) if name.endswith(".css") else text
