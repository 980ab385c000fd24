import pytest
from support import Page, need

import nbdisplay as nd

torch, transformers = need("torch"), need("transformers")
nn = torch.nn


@pytest.fixture
def gpt2():
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_embd=24, n_head=2, vocab_size=99, bos_token_id=0, eos_token_id=0)
    return transformers.GPT2LMHeadModel(config).eval()


def test_a_state_dict_with_a_planted_nan(gpt2):
    weights = gpt2.state_dict()
    weights["transformer.h.7.mlp.c_fc.weight"][17, 40] = torch.nan
    html = nd.to_html(weights)
    Page(html).assert_within_budget()
    for view in (nd.to_text(weights, linewidth=140), Page(html).text):
        assert f"149 tensors · {gpt2.num_parameters():,} values" in view
        assert view.split("\n")[0].endswith("NaN in transformer.h.7.mlp.c_fc.weight")
        assert "1 NaN at [17, 40]" in view and "tied to transformer.wte.weight" in view
    assert len(nd.to_text(weights).split("\n")) < 20


def test_a_module_shows_every_layer_and_scans_only_on_request(gpt2):
    gpt2.transformer.h[3].ln_1.weight.data[0] = torch.nan
    text = nd.to_text(gpt2)
    assert text.startswith(f"GPT2LMHeadModel {gpt2.num_parameters():,} params")
    assert "weights not scanned (stats=True does)" in text and "NaN" not in text
    assert "0 … 11 GPT2Block ×12" in text and "Conv1D(nf=72, nx=24)" in text and len(text.split("\n")) <= 60
    assert "NaN in transformer.h.3.ln_1.weight" in nd.to_text(gpt2, stats=True)
    whole = nd.to_text(gpt2, full=True)
    assert whole.count("Dropout(p=0.1, inplace=False)") == repr(gpt2).count("Dropout(") * 12 - 11
    assert whole.count("f32[") == len(gpt2.state_dict())


def test_frozen_parameters_buffers_and_modes_are_told_apart():
    model = nn.Sequential(nn.Linear(4, 30), nn.BatchNorm1d(30), nn.Dropout(0.1), nn.Dropout(0.2))
    model[0].requires_grad_(False)
    model[1].eval()
    lines = nd.to_text(model, full=True, linewidth=200).split("\n")
    assert "210 params · 150 frozen · 3 buffers" in lines[0] and "mixed train and eval" in lines[0]
    assert [line.split()[0] for line in lines if line.endswith("frozen")] == ["weight", "bias"]
    assert [line.split()[0] for line in lines if line.endswith("buffer")] == list(
        dict(model[1].named_buffers())
    )
    assert "×2" not in nd.to_text(model), "layers with different settings are not alike"


def test_models_without_data_and_scripted_ones():
    with torch.device("meta"):
        large = nn.Sequential(nn.Linear(10**5, 10**5), nn.LazyLinear(3))
    assert nd.to_text(large).startswith("Sequential 10.0 B params")
    assert "0 Linear" in nd.to_text(torch.jit.script(nn.Sequential(nn.Linear(2, 2), nn.ReLU())))
    assert nd.to_text(nn.ReLU()).startswith("ReLU 0 params")


def test_outputs_batches_and_optimizer_state(gpt2):
    ids = torch.arange(18).reshape(2, 9)
    batch = transformers.BatchEncoding({"input_ids": ids, "attention_mask": (ids < 16).long()})
    assert "[1, 1, 1, 1, 1, 1, 1, 0, 0]]" in nd.to_text(batch)
    output = gpt2(**batch, labels=ids)
    text = nd.to_text(output)
    assert text.startswith(f"{type(output).__name__} 2 tensors") and str(output.loss.detach().numpy()) in text
    output.loss.backward()
    optimizer = torch.optim.Adam(gpt2.parameters())
    optimizer.step()
    optimizer.state_dict()["state"][100]["exp_avg"].fill_(torch.nan)
    text = nd.to_text(optimizer.state_dict())
    assert "NaN in state.100.exp_avg" in text and "'lr': 0.001" in text and len(text.split("\n")) <= 60
    gpt2.transformer.wpe.weight.grad[0, 0] = torch.inf
    assert "Inf in transformer.wpe.weight.grad" in nd.to_text(dict(gpt2.named_parameters()))
    assert nd.to_text(ids.max(1)) == "max(values=i64[2] [8, 17], indices=i64[2] [8, 8])"


@pytest.mark.filterwarnings("ignore")
def test_a_quantized_model_has_as_many_parameters_as_its_original():
    from torch.ao import quantization

    model = nn.ModuleList([nn.Linear(8, 9), nn.LSTM(4, 5, 2), nn.Embedding(7, 8)])
    dynamic = quantization.default_dynamic_qconfig
    configs = {
        nn.Linear: dynamic,
        nn.LSTM: dynamic,
        nn.Embedding: quantization.float_qparams_weight_only_qconfig,
    }
    quantized = quantization.quantize_dynamic(model, configs)
    assert not list(quantized.parameters())
    count = sum(each.numel() for each in model.parameters())
    assert nd.to_text(quantized, stats=True).startswith(f"ModuleList {count} params")
    assert " 112 params" in nd.to_text(torch.ao.nn.quantized.Conv2d(3, 4, 3))


def test_a_layer_says_only_what_its_rows_do_not():
    class Broken(nn.Module):
        def extra_repr(self):
            raise KeyError

    assert nd.to_text(nn.ParameterList([torch.ones(3)])).startswith("ParameterList 3 params")
    assert "original_name" not in nd.to_text(torch.jit.script(nn.Sequential(nn.ReLU())))
    assert "2 tensors not initialised yet" in nd.to_text(nn.LazyLinear(3))
    assert "Broken(<its description raised KeyError>)" in nd.to_text(nn.Sequential(Broken()))


def test_state_that_is_keyed_by_parameters():
    layer = nn.Linear(30, 30)
    optimizer = torch.optim.Adam(layer.parameters())
    layer(torch.ones(30)).sum().backward()
    optimizer.step()
    optimizer.state[layer.bias]["exp_avg"][3] = torch.nan
    assert "NaN in <Parameter #1>.exp_avg" in nd.to_text(optimizer.state)
