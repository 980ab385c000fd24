"""What every program adapter must do. A framework's tests call `check` on its own programs."""

from collections import Counter

from support import Page, lines_of

import nbdisplay as nd


def check(source, op_types):
    """`op_types` lists the type of every op in every block, as the framework itself reports them."""
    program = nd.program(source)
    ops = [op for block in program.blocks for op in block.ops]
    assert Counter(op.type for op in ops) == Counter(op_types)
    assert [block.idx for block in program.blocks] == list(range(len(program.blocks)))
    for block in program.blocks:
        _check_names(program, block)

    text = nd.to_text(source, full=True)
    assert text == str(program), "reading twice gives the same text"
    assert " at 0x" not in text
    shown = Counter(op.label or op.type for op in ops if not op.declares)
    assert all(text.count(f"{label}(") >= number for label, number in shown.items())
    everything = program.to_string()
    for op in ops:
        assert all(value.name in text for value in op.reads() + op.writes()), op
        assert all(f"{name}=" in everything for name in op.attrs if name != "op_callstack"), op

    assert Page(nd.to_html(source, full=True)).code == lines_of(text)
    assert Page(nd.to_html(source, full=True, syntax="paddle")).code == lines_of(program.to_readable_code())
    html = nd.to_html(source)
    Page(html).assert_within_budget()
    assert html == nd.to_html(source)
    return program


def _check_names(program, block):
    """A value has one name, and where an op stands, that name means that value."""
    assert all(name == value.name for name, value in block.vars.items())
    forward = program.blocks[block.forward_idx] if block.forward_idx >= 0 else block
    for op in block.ops:
        assert all(body in program.blocks for body in op.blocks)
        for value in op.reads() + op.writes():
            if value.type:
                assert value is block.find_var(value.name) or value is forward.find_var(value.name), (
                    op,
                    value,
                )
