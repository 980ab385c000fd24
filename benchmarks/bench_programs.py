"""Programs as text, against each framework's own printer, and the size of their default HTML.

The timed programs have 10,000 ops of mixed kinds, with types, scopes and source lines. Our time is
that of `to_text(program, full=True)`, which includes reading the framework's objects. GPT-2 is the
Hugging Face model at its full size, with random weights.
"""

import re

import jax
import jax.numpy as jnp
import torch
import transformers
from harness import Row, best_times, faster, under

import nbdisplay as nd

OPS = 10_000
_MOST_ELEMENTS, _MOST_BYTES = 10_000, 1_000_000


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)

    def forward(self, x):
        for _ in range(2):
            h = torch.softmax(self.linear(x), -1).transpose(0, 1).reshape(4, 8)
            x = (x + torch.tanh(h) * 0.5).relu() - h.mean(-1, keepdim=True)
        return x


def exported(ops):
    return torch.export.export(torch.nn.Sequential(*[Layer() for _ in range(ops // 20)]), (torch.ones(4, 8),))


def jaxpr(ops):
    def network(x, w):
        for _ in range(ops // 10):
            h = jnp.exp(x @ w).T.reshape(4, 8)
            x = jnp.maximum(x + jnp.tanh(h) * 0.5, 0.0) - h.sum()
        return x

    return jax.make_jaxpr(network)(jnp.ones((4, 8)), jnp.ones((8, 8)))


def gpt2():
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False)).eval()
    return torch.export.export(model, (torch.zeros(2, 16, dtype=torch.long),))


def _size(work, program):
    html = nd.to_html(program)
    elements, size = len(re.findall("<[a-z]", re.sub("(?s)(?<=<script>).*", "", html))), len(html.encode())
    reached = elements <= _MOST_ELEMENTS and size <= _MOST_BYTES
    return Row(
        work, f"{elements:,} elements, {size / 1000:,.0f} KB", "", "", "10,000 elements, 1 MB", reached
    )


def rows():
    program, closed = exported(OPS), jaxpr(OPS)
    module = program.graph_module
    times = best_times(
        lambda: nd.to_text(module, full=True), lambda: module.print_readable(print_output=False)
    )
    yield faster("whole text, fx GraphModule, 10,000 ops", "`print_readable`", times, 2)
    times = best_times(lambda: nd.to_text(program, full=True, stats=False), lambda: str(program))
    yield faster("whole text, ExportedProgram, 10,000 ops, `stats=False`", "`str`", times, 2)
    times = best_times(lambda: nd.to_text(program, full=True), lambda: str(program))
    yield faster("the same, with a summary of each of its 1,000 weights", "`str`, which has none", times)
    times = best_times(lambda: nd.to_text(module.graph, full=True), lambda: str(module.graph))
    yield faster("whole text, fx Graph, 10,000 ops", "`str`, which has no types", times)
    times = best_times(lambda: nd.to_text(closed, full=True), lambda: str(closed))
    yield faster("whole text, jaxpr, 10,000 ops", "`str`", times, 2)

    model = gpt2()
    yield under("outline of GPT-2, as text", *best_times(lambda: nd.to_text(model)))
    yield under(
        "outline of GPT-2, as HTML, every weight scanned", *best_times(lambda: nd.to_html(model), rounds=3)
    )
    yield _size("default HTML, GPT-2", model)
    yield _size("default HTML, 10,000 ops", program)
    yield _size("default HTML, 100,000 ops", jaxpr(10 * OPS))
