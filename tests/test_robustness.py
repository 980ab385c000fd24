"""Whatever it is given: no exception, well-formed HTML within budget, text that stays text, and no hang."""

import gc
import re
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import Page, lines_of, need, no_collection

import nbdisplay as nd
from nbdisplay.adapters.reader import read

NASTY = [
    "</script>",
    "<b>",
    "&amp;",
    "$x$",
    "\x1b[31m",
    "a\nb",
    "\r",
    "权重",
    "\u202e",
    "{{ 1 }}",
    "%s",
    "\ud800",
    '"',
    ".",
]
TEXT = (
    st.lists(st.sampled_from(NASTY) | st.text(max_size=3), min_size=1, max_size=3).map("".join).filter(bool)
)
OUR_TAGS = {
    "b",
    "details",
    "div",
    "img",
    "pre",
    "script",
    "span",
    "style",
    "summary",
    "table",
    "td",
    "th",
    "tr",
}
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "precision": st.integers(0, 20),
        "threshold": st.integers(0, 2000),
        "edgeitems": st.integers(0, 5),
        "linewidth": st.integers(1, 200),
        "sci_mode": st.booleans(),
        "stats": st.booleans(),
        "details": st.booleans(),
        "depth": st.integers(0, 4),
        "full": st.booleans(),
    },
)
SHAPES = arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=6) | st.sampled_from(
    [(3, 20, 20), (1500,), (40, 1, 40)]
)
DTYPES = (
    arrays.scalar_dtypes()
    | arrays.array_dtypes()
    | arrays.unicode_string_dtypes()
    | arrays.byte_string_dtypes()
)


@st.composite
def any_arrays(draw):
    shape = draw(SHAPES)
    array = draw(arrays.arrays(DTYPES, shape) | arrays.arrays(object, shape, elements=TEXT))
    if draw(st.integers(0, 3)) == 0:
        array = np.ma.masked_array(array, draw(arrays.arrays(bool, shape)))
    return array.T if draw(st.booleans()) else array


@st.composite
def programs(draw):
    program = nd.Program(draw(TEXT))
    program.current_block().create_parameter("w", [2, 2])
    attrs = st.dictionaries(
        TEXT, st.recursive(TEXT | st.floats() | st.none(), st.lists, max_leaves=4), max_size=2
    )
    for step, action in enumerate(
        draw(st.lists(st.sampled_from(["op", "op", "op", "open", "close"]), max_size=12))
    ):
        block = program.current_block()
        if action == "close" and block.parent:
            program.rollback()
            continue
        body = {"body": program.create_block(draw(TEXT))} if action == "open" else {}
        kind, own, scope = draw(TEXT), draw(attrs), draw(TEXT | st.just(""))
        for copy in range(draw(st.sampled_from([1, 1, 1, 60]))):
            result = block.create_var(f"{step}.{copy}{kind}", [None, scope], kind)
            block.append_op(kind, {scope: "w"}, {"Out": result}, {**own, **body}, scope, (kind, 1))
    return program


def checked_page(obj, options):
    text, html = nd.to_text(obj, **options), nd.to_html(obj, **options)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]", text + html)
    page = Page(html)
    assert set(page.tags) <= OUR_TAGS and page.tags.count("script") == html.count("</script>") <= 1
    if not options.get("full"):
        page.assert_within_budget()
    return page


@settings(max_examples=250)
@given(any_arrays(), OPTIONS)
def test_any_array(array, options):
    before = np.ma.getdata(array).tobytes()
    page = checked_page(array, options)
    assert page.code[0] == lines_of(nd.to_text(array, **{**options, "linewidth": 10**6}))[0]
    assert np.ma.getdata(array).tobytes() == before


@given(
    st.recursive(
        any_arrays() | TEXT,
        lambda inner: st.tuples(inner, inner) | st.dictionaries(TEXT, inner),
        max_leaves=5,
    ),
    OPTIONS,
)
def test_any_container(contents, options):
    assert checked_page([contents], options).text


@settings(max_examples=60)
@given(programs(), OPTIONS)
def test_any_program(program, options):
    checked_page(program, options)
    whole = {**options, "full": True}
    assert Page(nd.to_html(program, **whole)).code == lines_of(nd.to_text(program, **whole))
    assert set(Page(nd.to_html(program, syntax="paddle")).tags) <= OUR_TAGS
    assert nd.diff(program, program).equal


@pytest.mark.parametrize("call", [nd.show, nd.to_text, nd.to_html, lambda obj: nd.diff(obj, obj)])
@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: {"a": [array], "b": np.ones(99)}])
def test_nothing_keeps_the_object_alive(call, wrap):
    array = np.random.default_rng(0).normal(size=(50, 50))
    with no_collection():
        reference, result = weakref.ref(array), call(wrap(array))
        del array
        assert reference() is None and str(result)


@pytest.mark.parametrize("call", [nd.show, lambda program: nd.diff(program, program)])
def test_a_view_of_a_program_does_not_keep_its_weights(call):
    array, program = np.random.default_rng(0).normal(size=(50, 50)), nd.Program()
    program.current_block().create_parameter("w", array.shape).data = read(array)
    reference, result = weakref.ref(array), call(program)
    del array, program
    gc.collect()
    assert reference() is None and str(result)


def test_a_model_cannot_make_its_view_quote_a_local_file(tmp_path):
    onnx = need("onnx")
    (tmp_path / "keys.py").write_text("TOKEN = 'secret'")
    node = onnx.helper.make_node("Relu", ["x"], ["y"])
    trace = f'  File "{tmp_path}/keys.py", line 1, in forward'
    onnx.helper.set_metadata_props(node, {"pkg.torch.onnx.stack_trace": trace})
    html = nd.to_html(onnx.helper.make_graph([node], "g", [], []), skip_op_callstack=False)
    assert "keys.py:1" in html and "secret" not in html


EXTREMES = {
    "blocks nested 1,000 deep": """
        for _ in range(1000):
            program.current_block().append_op("if", attrs={"then": program.create_block()})
        obj, expected = program, "1,001 blocks"
    """,
    "a million ops": """
        block.ops += [nd.Operator("abs", {"X": [x]}, {"Out": [x]}, {"k": at}) for at in range(10**6)]
        obj, expected = program, "1,000,000 ops"
    """,
    "a 100 MB attribute": """
        block.append_op("note", attrs={"text": "x" * 10**8})
        obj, expected = program, "more)"
    """,
    "an attribute that holds itself, and one whose repr raises": """
        loop = []
        loop += [loop, loop]
        bad = type("Bad", (), {"__repr__": lambda self: 1 / 0})()
        block.append_op("note", attrs={"loop": loop, "bad": bad})
        obj, expected = program, "repr raised ZeroDivisionError"
    """,
    "a block that runs itself": """
        body = program.create_block()
        body.append_op("call", attrs={"body": body})
        block.append_op("call", attrs={"body": body})
        obj, expected = program, "as above"
    """,
    "100 MB of text in a container": """
        obj = {"k" * 10**8: np.ones(99), "text": "x" * 10**8, "array": np.array(["y" * 10**7])}
        expected = "more"
    """,
    "a million entries": """
        obj, expected = dict.fromkeys(range(10**6), np.ones(99)), "980,000 entries not read"
    """,
}
UNDER_A_CAP = """if True:
        import resource
        import numpy as np, nbdisplay as nd
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
        program = nd.Program()
        block = program.current_block()
        x = block.create_var("x", [2])
{}
        text, html = nd.to_text(obj), nd.to_html(obj)
        assert expected in text and len(text) < 30_000 and len(html.encode()) <= 10**6, text[:2000]
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("case", EXTREMES)
def test_an_extreme_input_gets_a_bounded_view(case):
    subprocess.run([sys.executable, "-c", UNDER_A_CAP.format(EXTREMES[case])], check=True)
