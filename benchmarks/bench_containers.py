"""Hugging Face models with random weights. Treescope skips the statistics of all but small tensors."""

from collections.abc import Iterator

import numpy as np
import transformers
from bench_tensors import as_treescope
from harness import Row, best_times, faster, under

import nbdisplay as nd


def rows() -> Iterator[Row]:
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
    weights = model.state_dict()
    times = best_times(lambda: nd.to_html(weights), lambda: as_treescope(weights), rounds=4)
    yield faster("`to_html`, GPT-2's state dict, all statistics", "treescope", times, 3)
    ours, theirs = (len(html.encode()) for html in (nd.to_html(weights), as_treescope(weights)))
    sizes = f"{ours / 1000:,.0f} kB", f"treescope, {theirs / 1000:,.0f} kB"
    yield Row("its size", *sizes, f"{ours / theirs:.2f} of its bytes", "at most a third", ours <= theirs / 3)
    times = best_times(lambda: nd.to_html(model), lambda: as_treescope(model), rounds=4)
    yield faster("`to_html`, GPT-2 as a module", "treescope", times)
    yield faster(
        "`to_text`, GPT-2 as a module", "`repr`", best_times(lambda: nd.to_text(model), model.__repr__)
    )
    times = best_times(lambda: nd.to_text(weights, stats=False), weights.__repr__)
    yield faster("`to_text(stats=False)`, GPT-2's state dict", "`repr`", times)
    many = list(np.random.default_rng(0).normal(size=(100_000, 30)))
    yield under("`to_html`, a list of 100,000 arrays", *best_times(lambda: nd.to_html(many), rounds=3))
