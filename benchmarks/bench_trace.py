"""`nd.trace` of GPT-2 small on 2 × 128 tokens, against its plain forward pass.

The weights are random. Both sides run under `torch.no_grad()`, and our time includes the text of the view.
In the last row a NaN in a weight of layer 2 spoils all that follows.
"""

import torch
from harness import best_times, within
from transformers import GPT2Config, GPT2LMHeadModel

import nbdisplay as nd


def _row(work, traced, model, ids):
    with torch.no_grad():
        times = best_times(lambda: nd.to_text(nd.trace(traced, ids)), lambda: model(ids), rounds=4)
    return within(work, "its forward pass", times, 3)


def rows():
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(use_cache=False)).eval()
    ids = torch.randint(50_257, (2, 128))
    yield _row("`trace` of GPT-2 small on 2 × 128 tokens, torch", model, model, ids)
    yield _row("the same, as an exported program", torch.export.export(model, (ids,)), model, ids)
    model.transformer.h[2].mlp.c_fc.weight.data[17, 402] = torch.nan
    yield _row("the eager model, with a NaN in layer 2", model, model, ids)
